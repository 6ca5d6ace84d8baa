#include "arch/arm64/opencsd.h"

enum { ANY_TRACE_ID = 0x10, CCER_BINARY_TIMESTAMPS = 1 << 28 };

static ocsd_err_t add_decoder(dcd_tree_handle_t tree, const struct etm_unit *unit, int flags,
			      unsigned char *id)
{
	ocsd_etmv4_cfg v4 = { .reg_idr0 = unit->idr0,
			      .reg_idr1 = unit->idr1,
			      .reg_idr2 = unit->idr2,
			      .reg_idr8 = unit->idr8,
			      .reg_configr = unit->config,
			      .reg_traceidr = ANY_TRACE_ID,
			      .arch_ver = ARCH_AA64,
			      .core_prof = profile_CortexA };
	ocsd_ete_cfg ete = { .reg_idr0 = unit->idr0,
			     .reg_idr1 = unit->idr1,
			     .reg_idr2 = unit->idr2,
			     .reg_idr8 = unit->idr8,
			     .reg_devarch = unit->devarch,
			     .reg_configr = unit->config,
			     .reg_traceidr = ANY_TRACE_ID,
			     .arch_ver = ARCH_AA64,
			     .core_prof = profile_CortexA };
	ocsd_etmv3_cfg v3 = { unit->idr1,   unit->config, unit->ccer,
			      ANY_TRACE_ID, ARCH_V7,	  profile_CortexA };
	ocsd_ptm_cfg ptm = { unit->idr1,   unit->config, unit->ccer,
			     ANY_TRACE_ID, ARCH_V7,	 profile_CortexA };

	/* The C interface of OpenCSD 1.3 gives no ETE packets, but its ETMv4 parser knows them. */
	if (unit->protocol == ETM_ETE && flags == OCSD_CREATE_FLG_PACKET_PROC) {
		v4.reg_idr1 = ETE_ARCH_VERSION << 8 | (unit->devarch >> 16 & 0xf) << 4;
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &v4, id);
	}
	switch (unit->protocol) {
	case ETM_V3:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, flags, &v3, id);
	case ETM_PTM:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, flags, &ptm, id);
	case ETM_V4:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &v4, id);
	default:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETE, flags, &ete, id);
	}
}

static bool connect(dcd_tree_handle_t tree, const struct etm_unit *unit,
		    const struct etm_opencsd_client *client)
{
	int flags =
		client->read_element ? OCSD_CREATE_FLG_FULL_DECODER : OCSD_CREATE_FLG_PACKET_PROC;
	unsigned char id;

	if (add_decoder(tree, unit, flags, &id))
		return false;
	if (client->read_packet &&
	    ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON, client->read_packet,
					   client->context))
		return false;
	return !client->read_element ||
	       (!ocsd_dt_set_gen_elem_outfn(tree, client->read_element, client->context) &&
		!ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
					      client->read_code, client->context));
}

dcd_tree_handle_t etm_opencsd_open(const struct etm_unit *unit,
				   const struct etm_opencsd_client *client)
{
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);

	if (tree && connect(tree, unit, client))
		return tree;
	etm_opencsd_close(tree);
	return NULL;
}

void etm_opencsd_close(dcd_tree_handle_t tree)
{
	if (tree)
		ocsd_destroy_dcd_tree(tree);
}

size_t etm_opencsd_feed(dcd_tree_handle_t tree, uint32_t index, struct bytes packets)
{
	uint32_t used = 0;
	ocsd_datapath_resp_t answer = OCSD_RESP_CONT;

	if (packets.size)
		answer = ocsd_dt_process_data(tree, OCSD_OP_DATA, index, packets.size, packets.data,
					      &used);
	return OCSD_DATA_RESP_IS_CONT(answer) ? packets.size : MIN(used, packets.size - 1);
}

void etm_opencsd_restart(dcd_tree_handle_t tree)
{
	ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
}

uint64_t etm_older_timestamp(const struct etm_unit *unit, uint64_t value)
{
	for (unsigned shift = 1; shift < 64 && !(unit->ccer & CCER_BINARY_TIMESTAMPS); shift *= 2)
		value ^= value >> shift;
	return value;
}
