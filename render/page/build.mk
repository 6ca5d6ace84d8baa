# Gathers the viewer's modules and style sheets for page.c.

VIEWER_MODULES := $(sort $(shell find render/viewer -name '*.js'))
VIEWER_STYLES := $(sort $(wildcard render/viewer/style/*.css))
GENERATED_HEADERS += $(BUILD)/gen/viewer_modules.inc $(BUILD)/gen/viewer_style.inc \
	$(BUILD)/gen/render/viewer/body.html.inc

$(BUILD)/gen/viewer_style.inc: $(VIEWER_STYLES:%=$(BUILD)/gen/%.inc) render/viewer/style
	@cat $(filter %.inc,$^) >$@

$(BUILD)/gen/viewer_modules.inc: $(VIEWER_MODULES:%=$(BUILD)/gen/%.inc) $(dir $(VIEWER_MODULES))
	@printf '{ "%s", (const unsigned char[]){\n#include "render/viewer/%s.inc"\n0 } },\n' \
		$(foreach module,$(VIEWER_MODULES:render/viewer/%=%),$(module) $(module)) >$@
