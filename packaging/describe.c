/* describe bash|zsh|fish|hwtrace.1|hwtrace-COMMAND.1 */
#include "packaging/describe.h"

#include <string.h>

#include "base/memory.h"

static bool print(const char *what)
{
	static const struct {
		const char *name;
		void (*print)(void);
	} printers[] = {
		{ "bash", print_bash_completion },
		{ "zsh", print_zsh_completion },
		{ "fish", print_fish_completion },
		{ "hwtrace.1", print_overview_manual },
	};
	char name[32];

	for (size_t i = 0; i < COUNT_OF(printers); i++) {
		if (!strcmp(what, printers[i].name)) {
			printers[i].print();
			return true;
		}
	}
	if (sscanf(what, "hwtrace-%31[a-z]", name) != 1 || !command_named(name))
		return false;
	print_command_manual(command_named(name));
	return true;
}

int main(int argc, char **argv)
{
	if (argc != 2 || !print(argv[1])) {
		fputs("usage: describe bash|zsh|fish|hwtrace.1|hwtrace-COMMAND.1\n", stderr);
		return 2;
	}
	return fflush(stdout) != 0;
}
