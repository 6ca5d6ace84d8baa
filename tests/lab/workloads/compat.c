/* A 32-bit program that needs no C library: 20 getpid calls by INT 0x80, then 30 of getppid by
 * the vDSO's SYSENTER, and 5 first-touch faults. */
enum { SYS_EXIT = 1, SYS_GETPID = 20, SYS_GETPPID = 64, AT_SYSINFO = 32, PAGE = 4096 };

static volatile char untouched[5][PAGE] __attribute__((aligned(PAGE)));

static void by_interrupt(int number)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(0) : "memory");
}

static void by_vdso(int number, unsigned entry)
{
	__asm__ volatile("call *%1" : "+a"(number) : "S"(entry) : "memory");
}

static unsigned vdso_entry(const unsigned *stack)
{
	const unsigned *at = stack + stack[0] + 2; /* past argc, argv and its NULL */

	while (*at++)
		continue;
	while (at[0] != AT_SYSINFO)
		at += 2;
	return at[1];
}

__attribute__((used, regparm(1))) static void run(const unsigned *stack)
{
	for (int i = 0; i < 20; i++)
		by_interrupt(SYS_GETPID);
	for (int i = 0; i < 30; i++)
		by_vdso(SYS_GETPPID, vdso_entry(stack));
	for (int i = 0; i < 5; i++)
		untouched[i][0] = 1;
	by_interrupt(SYS_EXIT);
}

__asm__(".globl _start\n_start: mov %esp, %eax\ncall run");
