/* Compares each watched block with the ones before it along each axis.
 *
 * The blocks after it are not watched, but grids are regular: as many of its sectors are completed
 * by a later block as it completes for an earlier one. So each of those counts against the ones
 * that seem to be left partial, and likewise for lines of which only half seems to move. */
#include "analysis/cache/survey.h"

#include <stdlib.h>

typedef struct {
    ww_surveyed_access *access;
    double weight;
} owner_share;

typedef struct {
    const ww_replayed_block *block, *before[WW_AXES];
    WW_VEC(owner_share) owners; /* of `block` */
} probe;

static bool find_neighbours(const ww_survey *survey, uint32_t place, probe *p) {
    p->block = &survey->blocks[place];
    for (int axis = 0; axis < WW_AXES; axis++) {
        int before = ww_plan_before(&survey->plan, place, axis);
        if (before >= 0 && !survey->blocks[before].ran)
            return false;
        p->before[axis] = before < 0 ? NULL : &survey->blocks[before];
    }
    return ww_plan_has_neighbours(&survey->plan, place);
}

static void list_owners(probe *p, const ww_table *accesses) {
    p->owners.count = 0;
    for (uint32_t i = 0; i < p->block->streams.count; i++) {
        const ww_replayed_access *stream = WW_TABLE_AT(&p->block->streams, ww_replayed_access, i);
        double late = ww_late_weight(p->block, stream, WW_SEEN_FIRST_BURSTS);
        for (ww_phase phase = 0; phase < WW_PHASES; phase++)
            WW_PUSH(NULL, &p->owners,
                    (owner_share){ww_access_of_stream(accesses, p->block, i),
                                  phase == WW_PHASE_LATE ? late : 1});
    }
}

/* `theirs` is what each neighbour moves of the line, and `unit` the bit of the burst or sector. */
static uint32_t sharing_of(const uint32_t theirs[WW_AXES], unsigned unit) {
    uint32_t sharing = 0;
    for (int axis = 0; axis < WW_AXES; axis++)
        sharing |= (theirs[axis] >> unit & 1) << axis;
    return sharing;
}

static double loneliness(uint32_t own_bursts, uint32_t their_bursts, unsigned burst) {
    uint32_t other = 1U << (burst ^ 1);
    return own_bursts & other ? 0 : their_bursts & other ? -1 : 1;
}

static void compare_reads(const probe *p, const ww_replayed_line *line, const uint32_t *theirs) {
    WW_EACH_BIT (burst, line->fetched) {
        owner_share owner = p->owners.items[line->reader[burst]];
        ww_overlap_counts *counts = &owner.access->reads;
        uint32_t sharing = sharing_of(theirs, burst);
        double weight = owner.weight;
        counts->by_sharing[sharing] += weight;
        if (!sharing)
            counts->lone +=
                weight * loneliness(line->fetched, theirs[0] | theirs[1] | theirs[2], burst);
    }
}

static void compare_writes(const probe *p, const ww_replayed_line *line, const uint32_t *theirs) {
    uint32_t sectors = ww_sectors_of(line->written);
    uint32_t their_bursts = ww_bursts_of(theirs[0] | theirs[1] | theirs[2]);
    WW_EACH_BIT (sector, sectors) {
        owner_share owner = p->owners.items[line->writer[sector]];
        ww_overlap_counts *counts = &owner.access->writes;
        uint32_t sharing = sharing_of(theirs, sector), burst = sector / 2;
        double weight = owner.weight;
        counts->by_sharing[sharing] += weight;
        if (!sharing)
            counts->lone += weight * loneliness(ww_bursts_of(sectors), their_bursts, burst);
        if (line->written.of[sector] != UINT32_MAX && !(line->fetched >> burst & 1))
            counts->partial += sharing ? -weight : weight;
    }
}

static void compare_line(const probe *p, uint64_t key, const ww_replayed_line *line) {
    uint32_t read[WW_AXES] = {0}, written[WW_AXES] = {0};
    for (int axis = 0; axis < WW_AXES; axis++) {
        const ww_replayed_line *theirs =
            p->before[axis] ? WW_TABLE_FIND(&p->before[axis]->lines, ww_replayed_line, key) : NULL;
        read[axis] = theirs ? theirs->fetched : 0;
        written[axis] = theirs ? ww_sectors_of(theirs->written) : 0;
    }
    compare_reads(p, line, read);
    compare_writes(p, line, written);
}

void ww_survey_overlaps(const ww_survey *survey, ww_table *accesses) {
    probe p = {0};
    for (uint32_t place = 0; place < survey->plan.count; place++) {
        if (!find_neighbours(survey, place, &p))
            continue;
        list_owners(&p, accesses);
        const ww_table *lines = &p.block->lines;
        for (uint32_t i = 0; i < lines->count; i++)
            if (!(lines->keys[i] & WW_LOCAL_LINES))
                compare_line(&p, lines->keys[i], WW_TABLE_AT(lines, ww_replayed_line, i));
    }
    free(p.owners.items);
}
