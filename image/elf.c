#include "image/elf.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

struct build_id build_id_from(struct bytes bytes)
{
	struct build_id id = { .size = (uint8_t)MIN(bytes.size, BUILD_ID_MAX) };

	if (id.size)
		memcpy(id.bytes, bytes.data, id.size);
	return id;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

static Elf *only_elf(Elf *elf)
{
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *elf_open(const char *path, struct error *err)
{
	int fd = file_open_regular(path, err);

	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);

	Elf *elf = only_elf(elf_begin(fd, ELF_C_READ_MMAP, NULL));

	if (elf)
		elf_cntl(elf, ELF_C_FDREAD);
	else
		error_set(err, ENOEXEC, "cannot read %s: it is not an ELF file", path);
	close(fd);
	return elf;
}

Elf *elf_open_memory(void *image, size_t size)
{
	elf_version(EV_CURRENT);
	return only_elf(elf_memory(image, size));
}

struct bytes elf_contents(Elf *elf)
{
	size_t size = 0;
	const char *data = elf_rawfile(elf, &size);

	return (struct bytes){ (const uint8_t *)data, data ? size : 0 };
}

static struct build_id build_id_in_notes(Elf_Data *notes)
{
	GElf_Nhdr note;
	size_t name, body;

	for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &body));) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
		    !memcmp(bytes + name, "GNU", sizeof "GNU"))
			return build_id_from((struct bytes){ bytes + body, note.n_descsz });
	}
	return (struct build_id){ 0 };
}

/* A debug file's segments may be stale, and a stripped program may have no sections. */
struct build_id elf_build_id(Elf *elf)
{
	struct build_id id = { 0 };
	GElf_Shdr header;
	GElf_Phdr segment;

	for (Elf_Scn *section = NULL; !id.size && (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			id = build_id_in_notes(elf_getdata(section, NULL));
	}
	for (int i = 0; !id.size && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_NOTE)
			id = build_id_in_notes(elf_getdata_rawchunk(
				elf, (int64_t)segment.p_offset, segment.p_filesz,
				segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
	}
	return id;
}

Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t strings;

	if (elf_getshdrstrndx(elf, &strings))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, header)
					    ? elf_strptr(elf, strings, header->sh_name)
					    : NULL;

		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

bool elf_offset_of(Elf *elf, uint64_t address, uint64_t *offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
			*offset = address - segment.p_vaddr + segment.p_offset;
			return true;
		}
	}
	return false;
}

static bool open_next_table(struct elf_symbols *symbols)
{
	GElf_Shdr header;

	while ((symbols->section = elf_nextscn(symbols->elf, symbols->section))) {
		if (!gelf_getshdr(symbols->section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		symbols->data = elf_getdata(symbols->section, NULL);
		symbols->strings = header.sh_link;
		symbols->next = 0;
		symbols->versions = NULL;
		if (header.sh_type == SHT_DYNSYM)
			symbols->versions = elf_getdata(
				elf_section(symbols->elf, ".gnu.version", &header), NULL);
		return true;
	}
	return false;
}

bool elf_next_symbol(struct elf_symbols *symbols)
{
	do {
		while (gelf_getsym(symbols->data, symbols->next++, &symbols->symbol)) {
			if (symbols->symbol.st_shndx == SHN_UNDEF)
				continue;
			symbols->name =
				elf_strptr(symbols->elf, symbols->strings, symbols->symbol.st_name);
			if (symbols->name && *symbols->name)
				return true;
		}
	} while (open_next_table(symbols));
	return false;
}

bool elf_symbol_is_obsolete(const struct elf_symbols *symbols)
{
	enum { VERSION_HIDDEN = 0x8000 };
	GElf_Versym version;

	return gelf_getversym(symbols->versions, symbols->next - 1, &version) &&
	       (version & VERSION_HIDDEN);
}
