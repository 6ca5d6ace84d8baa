# `make demo` records a small workload and draws it, in build/demo.

.PHONY: demo
demo: all $(BUILD)/demo/workload
	@examples/demo.sh $(BUILD)/hwtrace $(BUILD)/demo

$(BUILD)/demo/workload: examples/demo.c $(wildcard include/*.h)
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -pthread -I. $(WARNINGS) $(CFLAGS) -o $@ $<
