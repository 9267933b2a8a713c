/* The JSON of a launch shape's time, and of the reasons for it. */
#include "report/json.h"
#include "report/speed.h"

static json_object *word_if(bool known, const char *word) {
    return known ? json_object_new_string(word) : NULL;
}

static json_object *time_of(const ww_speed *speed, const ww_run_shape *shape) {
    bool known = speed->ns > 0;
    const ww_record_time *time = &shape->time;
    json_object *object = json_object_new_object();
    ww_json_put(object, "ns", ww_json_number_if(known, speed->ns));
    ww_json_put(object, "source", word_if(known, speed->measured ? "measured" : "predicted"));
    ww_json_put(object, "share", ww_json_number_if(known, speed->share));
    ww_json_put(object, "predicted_ns",
                ww_json_number_if(time->predicted_launches > 0,
                                  time->predicted_ns * (double)shape->launches /
                                      (double)time->predicted_launches));
    ww_json_put(object, "at_scale_ns", ww_json_number_if(speed->modelled, speed->at_scale_ns));
    ww_json_put(object, "bound", word_if(speed->modelled, ww_bound_name(speed->launch.bound)));
    ww_json_put(object, "bound_at_scale",
                word_if(speed->modelled, ww_bound_name(speed->bound_at_scale)));
    return object;
}

static json_object *terms_of(const ww_speed *speed, double launches) {
    json_object *object = json_object_new_object();
    for (ww_bound bound = 0; bound < WW_BOUNDS; bound++)
        if (speed->launch.term_ns[bound] > 0)
            ww_json_put(object, ww_bound_name(bound),
                        ww_json_number_if(true, launches * speed->launch.term_ns[bound]));
    return object;
}

static json_object *mix_of(const ww_speed *speed, double launches) {
    json_object *object = json_object_new_object();
    for (ww_unit unit = 0; unit < WW_UNITS; unit++)
        ww_json_put(object, ww_unit_name(unit),
                    ww_json_number_if(true, launches * speed->launch.instructions[unit]));
    return object;
}

static json_object *roofline_of(const ww_roofline *at) {
    json_object *object = json_object_new_object();
    ww_json_put(object, "side",
                word_if(at->flops_per_second > 0, at->on_memory_side ? "memory" : "compute"));
    ww_json_put(object, "flops_per_byte", ww_json_number_if(true, at->flops_per_byte));
    ww_json_put(object, "flops_per_access", ww_json_number_if(true, at->flops_per_access));
    ww_json_put(object, "ridge", ww_json_number_if(true, at->ridge));
    ww_json_put(object, "flops_per_second", ww_json_number_if(true, at->flops_per_second));
    ww_json_put(object, "roof_flops_per_second",
                ww_json_number_if(true, at->roof_flops_per_second));
    return object;
}

void ww_json_put_speed(json_object *kernel, const ww_report *report, const ww_run_shape *shape) {
    ww_speed speed = shape->pooled ? ww_time_of(report, shape) : ww_speed_of(report, shape);
    double launches = (double)shape->launches;
    ww_json_put(kernel, "time", time_of(&speed, shape));
    ww_json_put(kernel, "bounds_ns", speed.modelled ? terms_of(&speed, launches) : NULL);
    ww_json_put(kernel, "waves", ww_json_number_if(speed.modelled, speed.launch.waves));
    ww_json_put(kernel, "dram_share", ww_json_number_if(speed.modelled, speed.dram_share));
    ww_json_put(kernel, "roofline", speed.on_roofline ? roofline_of(&speed.roofline) : NULL);
    ww_json_put(kernel, "instruction_mix", speed.modelled ? mix_of(&speed, launches) : NULL);
}
