/* Man pages and shell completion, written from the tables that also parse the command line. */
#ifndef PACKAGING_DESCRIBE_H
#define PACKAGING_DESCRIBE_H

#include "cli/command.h"

#define EACH_FLAG(flag, command)                                                                   \
	for (const struct flag_group *group_ = (command)->groups; group_ && group_->title;         \
	     group_++)                                                                             \
		for (const struct flag *flag = group_->flags; flag->name; flag++)

/* These print to standard output. */
void print_overview_manual(void);
void print_command_manual(const struct command *command);
void print_bash_completion(void);
void print_zsh_completion(void);
void print_fish_completion(void);

#endif
