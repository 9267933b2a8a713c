/* Each trait errs on the side of being there, which costs only time or a check. */
#include "analysis/sample_traits.h"

#include "base/text.h"
#include "engine/observer.h"

#include <string.h>

static bool can_launch(const ww_ptx_module *module) {
    for (size_t i = 0; i < module->functions.count; i++)
        if (ww_starts_with(module->functions.items[i]->name, "__cudaCDP2Launch"))
            return true;
    return false;
}

static bool result_is_used(const ww_kernel *kernel, uint32_t site) {
    for (size_t i = 0; i < kernel->sites.count; i++)
        for (int k = 0; k < WW_SITE_DEPENDENCIES; k++)
            if (kernel->sites.items[i].depends_on[k] == site)
                return true;
    return false;
}

/* A compare-and-swap goes round only while others that are running get in its way. */
static bool hears_other_blocks(const ww_kernel *kernel, const ww_access_spec *spec) {
    if (spec->hidden || spec->space == WW_SPACE_SHARED)
        return false;
    if (spec->kind == WW_ACCESS_LOAD)
        return spec->order != WW_ORDER_WEAK;
    return spec->kind == WW_ACCESS_ATOMIC &&
           !strstr(kernel->sites.items[spec->site].instruction->spelling, ".cas") &&
           result_is_used(kernel, spec->site);
}

static bool is_in_loop_that_data_ends(const ww_kernel *kernel, uint32_t site) {
    for (size_t i = 0; i < kernel->sites.count; i++) {
        const ww_site *exit = &kernel->sites.items[i];
        if (exit->leaves_loop && exit->reads_data && exit->loop_first <= site &&
            site < exit->loop_end)
            return true;
    }
    return false;
}

/* Whether a store's data is its address is not known, so all integer arithmetic on data counts. */
static bool steers(const ww_site *site) {
    static const char *const ADDRESSING[] = {"ld.", "tex.", "add.s", "mad.", "mul.wide", "cvta."};
    bool addresses = false;
    for (size_t i = 0; i < WW_COUNT_OF(ADDRESSING); i++)
        addresses |= ww_starts_with(site->instruction->spelling, ADDRESSING[i]);
    return site->reads_data && (site->conditional || addresses);
}

ww_sample_traits ww_sample_traits_of(const ww_kernel *kernel) {
    ww_sample_traits traits = {0};
    bool calls = false;
    for (size_t i = 0; i < kernel->sites.count; i++) {
        traits.is_steered |= steers(&kernel->sites.items[i]);
        calls |= ww_starts_with(kernel->sites.items[i].instruction->spelling, "call");
    }
    traits.launches = calls && can_launch(kernel->entry->module);
    for (uint32_t i = 0; i < ww_kernel_access_count(kernel) && !traits.coordinates; i++) {
        const ww_access_spec *spec = ww_kernel_access(kernel, i);
        traits.coordinates =
            hears_other_blocks(kernel, spec) && is_in_loop_that_data_ends(kernel, spec->site);
    }
    return traits;
}
