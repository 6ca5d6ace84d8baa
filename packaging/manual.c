#include "packaging/describe.h"

static void print_roff(const char *text)
{
	for (const char *at = text; *at; at++) {
		if ((at == text || at[-1] == '\n') && *at == '.')
			fputs("\\&", stdout);
		if (*at == '-')
			fputs("\\-", stdout);
		else if (*at == '\\')
			fputs("\\e", stdout);
		else if (*at == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(*at);
	}
}

static void print_head(const char *dash, const char *name, const char *summary)
{
	printf(".TH hwtrace%s%s 1 \"\" \"hwtrace " HWTRACE_VERSION "\" \"hwtrace manual\"\n", dash,
	       name);
	printf(".SH NAME\nhwtrace%s%s \\- ", dash, name);
	print_roff(summary);
	putchar('\n');
}

static void print_flag(const struct flag *flag)
{
	fputs(".TP\n", stdout);
	if (flag->letter)
		printf("\\fB\\-%c\\fR, ", flag->letter);
	fputs("\\fB\\-\\-", stdout);
	print_roff(flag->name);
	fputs("\\fR \\fI", stdout);
	print_roff(flag->value ? flag->value : "");
	fputs("\\fR\n", stdout);
	print_roff(flag->help);
	putchar('\n');
}

void print_command_manual(const struct command *command)
{
	print_head("\\-", command->name, command->summary);
	printf(".SH SYNOPSIS\n.B hwtrace %s\n[OPTIONS] ", command->name);
	print_roff(command->operands);
	fputs("\n.SH DESCRIPTION\n", stdout);
	print_roff(command->description);
	if (command->groups)
		fputs(".SH OPTIONS\n", stdout);
	for (const struct flag_group *group = command->groups; group && group->title; group++) {
		printf(".SS %s\n", group->title);
		for (const struct flag *flag = group->flags; flag->name; flag++)
			print_flag(flag);
	}
	fputs(".SH EXAMPLES\n.nf\n", stdout);
	print_roff(command->examples);
	fputs(".fi\n.SH SEE ALSO\n.BR hwtrace (1)\n", stdout);
}

void print_overview_manual(void)
{
	print_head("", "", "show where every nanosecond of every core went");
	fputs(".SH SYNOPSIS\n.B hwtrace\nCOMMAND [OPTIONS]\n.br\n.B hwtrace \\-\\-version\n"
	      ".SH DESCRIPTION\n"
	      "hwtrace records Intel PT, Arm CoreSight or the kernel's own events, rebuilds every\n"
	      "crossing between user code and the kernel with its timing, and draws a timeline "
	      "for\n"
	      "each core.\n"
	      "Data goes to standard output, and messages to standard error.\n"
	      ".SH COMMANDS\n",
	      stdout);
	for (const struct command *const *command = commands; *command; command++) {
		printf(".TP\n.BR hwtrace\\-%s (1)\n", (*command)->name);
		print_roff((*command)->summary);
		putchar('\n');
	}
	fputs(".SH EXIT STATUS\n"
	      "0 for a result, even one with reported gaps; 1 for a failure; 2 for wrong usage.\n"
	      ".B hwtrace record\npasses on its command's status.\n"
	      ".SH ENVIRONMENT\n"
	      ".TP\n.B TMPDIR\nWhere piped and compressed input is unpacked.\n"
	      ".TP\n.B DEBUGINFOD_URLS\nServers to ask for missing code. None is asked otherwise.\n"
	      ".SH SEE ALSO\n.BR perf (1),\nand the manual in share/doc/hwtrace.\n",
	      stdout);
}
