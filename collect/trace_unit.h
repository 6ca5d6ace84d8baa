/* Recording from Intel PT or CoreSight: whichever `unit` the session's core names. */
#ifndef COLLECT_TRACE_UNIT_H
#define COLLECT_TRACE_UNIT_H

#include "collect/session.h"

extern const struct record_hook trace_unit_hook;

#endif
