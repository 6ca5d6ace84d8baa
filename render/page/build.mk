# Lists the viewer's modules, with their contents, for page.c.

VIEWER_MODULES := $(sort $(shell find render/viewer -name '*.js'))
VIEWER_PARTS := $(patsubst %,$(BUILD)/gen/render/viewer/%.inc,style.css body.html)
GENERATED_HEADERS += $(BUILD)/gen/viewer_modules.inc $(VIEWER_PARTS)

$(BUILD)/gen/viewer_modules.inc: $(VIEWER_MODULES:%=$(BUILD)/gen/%.inc) $(dir $(VIEWER_MODULES))
	@printf '{ "%s", (const unsigned char[]){\n#include "render/viewer/%s.inc"\n0 } },\n' \
		$(foreach module,$(VIEWER_MODULES:render/viewer/%=%),$(module) $(module)) >$@
