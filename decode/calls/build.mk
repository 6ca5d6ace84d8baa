# debuginfod's library is loaded only where the user has named a server. Its package has another
# name from Debian 13 on; the -dev package brings the right one.
DEBIAN_OPTIONAL += libdebuginfod-dev

BENCH_PROGRAMS += $(BUILD)/bench/calls_windows

$(BUILD)/bench/calls_windows: $(BUILD)/obj/bench/calls_windows.o $(BUILD)/libhwtrace.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LINK_LIBS)
