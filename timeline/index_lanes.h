/* The step of index_build that sorts everything into lanes. */
#ifndef TIMELINE_INDEX_LANES_H
#define TIMELINE_INDEX_LANES_H

#include "timeline/index.h"

/* Fills index->lanes, but not their nodes. index->requests must be there. */
void index_add_lanes(struct index *index);

#endif
