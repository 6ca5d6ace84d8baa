BENCH_PROGRAMS += $(BUILD)/bench/etm_packets

$(BUILD)/bench/etm_packets: $(BUILD)/obj/bench/etm_packets.o $(BUILD)/libhwtrace.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LINK_LIBS)
