/* The flags and the first steps of every command that reads an INPUT. */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "cli/command.h"
#include "decode/input.h"

/* Embed this in a command's settings, and list load_flags as a group at its offset. */
struct load {
	struct input_options options;
	struct selection selection;
	bool window_has_unit, window_lacks_unit;
	size_t notes_printed;

	/* Each step below fills one of these. */
	struct input *input;
	struct timeline *whole;
	struct timeline *selected; /* The same as `whole` when everything is selected. */
	struct call_provider *calls;
};

extern const struct flag load_flags[];

/* The steps, in order. Each returns 0, or -1 after filling `err`. */
int load_input(struct load *load, char **operands, struct error *err);
int load_whole(struct load *load, struct error *err); /* Prints the timeline's notes. */
int load_selected(struct load *load, struct error *err);

/* All three. */
int load_timeline(struct load *load, char **operands, struct error *err);

/* Parts of those steps, for a command that gets `whole` elsewhere. */
void load_print_notes(struct load *load);
int load_check_window(const struct load *load, struct error *err);

/* Whether the input has calls to give, and a provider of them once `whole` is set. */
bool load_has_calls(const struct load *load);
int load_calls(struct load *load, struct error *err);

/* After load_calls and before load_selected: gives spans their instructions, if a trace has them.
 */
int load_work(struct load *load, struct error *err);

/* The arguments that name the same input to another command, for a shell. The caller frees them. */
char *load_arguments(const struct load *load);

/* Reads the input by the steps above and writes to `to`. Returns 0 or -1. */
typedef int load_writer(void *settings, char **operands, FILE *to, struct error *err);

/*
 * The frame of a command that writes one output: opens `output`, which may be NULL and must not be
 * an input, runs `write`, keeps the file only if that succeeds, and calls load_free.
 */
int load_and_write(struct load *load, const char *output, char **operands, load_writer *write,
		   void *settings, struct error *err);

/* Prints notes that came late, and frees whatever the flags and the steps made. Call it on every
 * path. */
void load_free(struct load *load);

#endif
