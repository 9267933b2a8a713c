/* Which findings of two reports are the same ones, though lines have moved or been edited. */
#pragma once

#include "report/document.h"

typedef WW_VEC(json_object *) ww_nodes;

/* Errors and warnings only. One that was a note, less severe or on fewer lines is new; one that has
 * become a note is fixed. One that a comment now allows is in none of the lists. */
typedef struct {
    ww_nodes added, kept; /* of the later report */
    ww_nodes fixed;       /* of the earlier */
    ww_nodes unchecked;   /* likewise: gone, but the later run did not get to look */
} ww_matching;

ww_matching ww_match_findings(ww_arena *arena, json_object *earlier, json_object *later);

/* Gives each finding of `document` its "in_baseline", or takes that away when there is none. */
void ww_mark_baseline(json_object *document, json_object *baseline);

/* What stays the same when the finding's line moves or is indented anew. */
const char *ww_finding_identity(ww_arena *arena, json_object *finding);
