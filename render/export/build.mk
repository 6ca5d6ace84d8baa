DEBIAN_BUILD += protobuf-c-compiler
# Readers that others wrote, against which the tests check the exports.
DEBIAN_TEST += protobuf-compiler libdevel-nytprof-perl

PERFETTO_STEM := $(BUILD)/gen/render/export/perfetto.pb-c
GENERATED_SOURCES += $(PERFETTO_STEM).c
GENERATED_HEADERS += $(PERFETTO_STEM).h \
	$(addprefix $(BUILD)/gen/render/export/flamegraph.,css.inc html.inc js.inc)

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/gen $<
