#include <string.h>

#include "packaging/describe.h"

static bool has_choices(const struct flag *flag)
{
	return flag->value &&
	       (strchr(flag->value, '|') || (*flag->value >= 'a' && *flag->value <= 'z'));
}

static bool takes_path(const struct flag *flag)
{
	return flag->value && (strstr(flag->value, "FILE") || strstr(flag->value, "DIR") ||
			       strstr(flag->value, "PATH"));
}

static void print_choices(const struct flag *flag)
{
	for (const char *at = flag->value; *at; at++)
		putchar(*at == '|' ? ' ' : *at);
}

/* Inside single quotes. Brackets, colons and quotes mean something to one shell or another. */
static void print_summary(const char *text)
{
	size_t length = strcspn(text, ":;([");

	while (length && strchr(" .", text[length - 1]))
		length--;
	for (size_t i = 0; i < length; i++)
		if (!strchr("'\\]", text[i]))
			putchar(text[i]);
}

static void print_bash_values(const struct command *command)
{
	EACH_FLAG(flag, command) {
		if (!flag->value)
			continue;
		printf("\t%s:--%s", command->name, flag->name);
		if (flag->letter)
			printf(" | %s:-%c", command->name, flag->letter);
		fputs(takes_path(flag) ? ") return" : ") compopt +o default 2>/dev/null; words='",
		      stdout);
		if (has_choices(flag))
			print_choices(flag);
		puts(takes_path(flag) ? " ;;" : "' ;;");
	}
	printf("\t%s:*) [[ $word == -* ]] && words='--help", command->name);
	EACH_FLAG(flag, command)
		printf(" --%s", flag->name);
	puts("' ;;");
}

void print_bash_completion(void)
{
	puts("_hwtrace() {\n"
	     "\tlocal word=${COMP_WORDS[COMP_CWORD]} words=''\n"
	     "\tcase $([ \"$COMP_CWORD\" = 1 ] || echo "
	     "\"${COMP_WORDS[1]}\"):${COMP_WORDS[COMP_CWORD - 1]} in");
	fputs("\t:* | help:*) words='--help --version", stdout);
	for (const struct command *const *command = commands; *command; command++)
		printf(" %s", (*command)->name);
	puts("' ;;");
	for (const struct command *const *command = commands; *command; command++)
		print_bash_values(*command);
	puts("\tesac\n"
	     "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	     "}\n"
	     "complete -o default -F _hwtrace hwtrace");
}

static void print_zsh_flag(const struct flag *flag)
{
	if (flag->letter)
		printf(" \\\n\t\t{-%c,--%s}'[", flag->letter, flag->name);
	else
		printf(" \\\n\t\t'--%s[", flag->name);
	print_summary(flag->help);
	printf("]%s", flag->value ? ":value:" : "");
	if (has_choices(flag)) {
		putchar('(');
		print_choices(flag);
		putchar(')');
	}
	printf("%s'", takes_path(flag) ? "_files" : "");
}

void print_zsh_completion(void)
{
	puts("#compdef hwtrace\n\nif ((CURRENT == 2)); then\n\tlocal -a subcommands=(");
	for (const struct command *const *command = commands; *command; command++) {
		printf("\t\t'%s:", (*command)->name);
		print_summary((*command)->summary);
		puts("'");
	}
	puts("\t)\n\t_describe command subcommands\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for (const struct command *const *command = commands; *command; command++) {
		printf("%s)\n\t_arguments -S '--help[Show help]'", (*command)->name);
		EACH_FLAG(flag, *command)
			print_zsh_flag(flag);
		printf(" \\\n\t\t'%s'\n\t;;\n",
		       (*command)->runs_command ? "*::command:_normal" : "*:input:_files");
	}
	puts("esac");
}

static void print_fish_flag(const struct command *command, const struct flag *flag)
{
	printf("complete -c hwtrace -n '__fish_seen_subcommand_from %s' -l %s", command->name,
	       flag->name);
	if (flag->letter)
		printf(" -s %c", flag->letter);
	if (flag->value)
		fputs(takes_path(flag) ? " -r" : " -x", stdout);
	if (has_choices(flag)) {
		fputs(" -a '", stdout);
		print_choices(flag);
		putchar('\'');
	}
	fputs(" -d '", stdout);
	print_summary(flag->help);
	puts("'");
}

void print_fish_completion(void)
{
	for (const struct command *const *command = commands; *command; command++) {
		printf("complete -c hwtrace -n __fish_use_subcommand -f -a %s -d '",
		       (*command)->name);
		print_summary((*command)->summary);
		puts("'");
		EACH_FLAG(flag, *command)
			print_fish_flag(*command, flag);
	}
}
