# debuginfod's library is loaded only where the user has named a server.
DEBIAN_OPTIONAL += libdebuginfod1

BENCH_PROGRAMS += $(BUILD)/bench/calls_windows

$(BUILD)/bench/calls_windows: $(BUILD)/obj/bench/calls_windows.o $(BUILD)/libhwtrace.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LINK_LIBS)
