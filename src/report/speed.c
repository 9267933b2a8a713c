/* The time is the recorded one, measured or predicted launch by launch. The reasons come from the
 * model, run on the shape's mean launch. */
#include "report/speed.h"

#include "record/counters.h"
#include "rules/kernel/gain.h"
#include "rules/shape.h"

#include <math.h>

static ww_roofline roofline_of(const ww_workload *launch, const ww_run_shape *shape, double ns) {
    const ww_gpu *gpu = launch->gpu;
    double bytes = 0, accesses = 0, launches = (double)shape->launches;
    for (size_t i = 0; i < launch->accesses.count; i++) {
        const ww_work_access *access = &launch->accesses.items[i];
        const ww_work_item *item = &launch->items[access->instruction];
        bytes += launches * (access->flow.cold_read_bytes + access->flow.cold_write_bytes);
        if (access->space == WW_RECORD_GLOBAL && item->warps > 0)
            accesses += launches * item->threads * access->requests / item->warps;
    }
    double singles = (double)shape->counters.of[WW_COUNTER_FP32_FLOPS];
    double doubles = (double)shape->counters.of[WW_COUNTER_FP64_FLOPS], flops = singles + doubles;
    double peak = ww_gpu_fp32_flops_per_second(gpu),
           bandwidth = ww_gpu_memory_bytes_per_second(gpu);
    if (doubles > 0)
        peak *= flops / (singles + doubles * fmax(1, gpu->fp32_to_fp64_ratio));
    return (ww_roofline){.flops_per_byte = flops / bytes,
                         .flops_per_access = flops / accesses,
                         .ridge = peak / bandwidth,
                         .flops_per_second = 1e9 * flops / ns,
                         .roof_flops_per_second = fmin(peak, bandwidth * flops / bytes),
                         .on_memory_side = flops / peak < bytes / bandwidth};
}

ww_speed ww_time_of(const ww_report *report, const ww_run_shape *shape) {
    double ns = ww_time_ns(&shape->time);
    return (ww_speed){
        .ns = ns, .measured = shape->time.measured_launches > 0, .share = ns / report->kernels_ns};
}

ww_speed ww_speed_of(const ww_report *report, const ww_run_shape *shape) {
    ww_speed speed = ww_time_of(report, shape);
    if (speed.ns <= 0)
        return speed;
    ww_arena scratch = {0};
    ww_workload *launch = ww_workload_of(&scratch, report->gpu, shape);
    if (launch) {
        double launches = (double)shape->launches;
        speed.modelled = true;
        speed.launch = ww_predict(launch, NULL);
        speed.at_scale_ns = launches * ww_predict_at_scale(launch);
        speed.dram_share = 1e9 * launches * speed.launch.dram_bytes / speed.ns /
                           ww_gpu_memory_bytes_per_second(report->gpu);
        speed.on_roofline =
            speed.launch.instructions[WW_UNIT_TENSOR] + speed.launch.instructions[WW_UNIT_FP16] ==
            0;
        speed.roofline = roofline_of(launch, shape, speed.ns);
        ww_workload_to_scale(launch);
        speed.bound_at_scale = ww_predict(launch, NULL).bound;
    }
    ww_arena_release(&scratch);
    return speed;
}

bool ww_finding_pays_on_consumer(const ww_finding *finding) {
    return finding->severity == WW_SEVERITY_NOTE && finding->gain.on_consumer >= WW_SURE_GAIN &&
           fmax(finding->gain.now, finding->gain.at_scale) < WW_SURE_GAIN;
}
