/* The few things that hwtrace asks of an ELF file. They need libelf and nothing else. */
#ifndef IMAGE_ELF_H
#define IMAGE_ELF_H

#include <gelf.h>

#include "base/bytes.h"
#include "base/error.h"

enum { BUILD_ID_MAX = 20 };

/* All zeros is none. A longer ID is cut, as the kernel and perf cut it. */
struct build_id {
	uint8_t bytes[BUILD_ID_MAX];
	uint8_t size;
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from(struct bytes bytes);
struct build_id_text build_id_text(const struct build_id *id);

/* Old perf pads short IDs with zeros, so those do not count. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Maps a regular file and keeps no descriptor. Release with elf_end. NULL if it is not ELF. */
Elf *elf_open(const char *path, struct error *err);

/* The same for an image in memory, which must be writable and outlive the result. */
Elf *elf_open_memory(void *image, size_t size);

/* Borrowed until elf_end. */
struct bytes elf_contents(Elf *elf);

struct build_id elf_build_id(Elf *elf);

/* The first section of that name, or NULL. Fills `header`. */
Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Where the byte that is linked at `address` lies in the file. False if no segment loads it. */
bool elf_offset_of(Elf *elf, uint64_t address, uint64_t *offset);

/* Gives each named symbol that .symtab or .dynsym defines. Start with { .elf = ... }. */
struct elf_symbols {
	Elf *elf;
	GElf_Sym symbol;
	const char *name; /* Borrowed until elf_end. */

	Elf_Scn *section;
	Elf_Data *data, *versions;
	size_t strings;
	int next;
};

bool elf_next_symbol(struct elf_symbols *symbols);

/* Whether that symbol is an older version, which programs that are linked today do not get. */
bool elf_symbol_is_obsolete(const struct elf_symbols *symbols);

#endif
