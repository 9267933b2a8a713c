/* Finds an operation's formula, and keeps track of what it needs of the floating-point mode. */
#include "engine/compile/formula.h"

static ww_dag_term apply(work *w) {
    ww_formula formula = w->operation->formula;
    if (formula >= WW_FORMULA_FIRST_FLOAT) {
        bool on_sign = w->class == WW_CLASS_32 &&
                       (formula == WW_FORMULA_FLOAT_NEGATE || formula == WW_FORMULA_FLOAT_ABSOLUTE);
        if (!on_sign)
            w->dag->subnormals |=
                w->operation->flushes ? WW_FLUSHES_SUBNORMALS : WW_KEEPS_SUBNORMALS;
        return ww_formula_on_floats(w);
    }
    if (w->operation->algebra == WW_ALGEBRA_MOVE && w->a.class == w->class)
        return w->a;
    w->a = ww_formula_settle(w->dag, w->a);
    w->b = ww_formula_settle(w->dag, w->b);
    w->c = ww_formula_settle(w->dag, w->c);
    return formula == WW_FORMULA_FROM_INTEGER ? ww_formula_from_integer(w)
           : formula                          ? ww_formula_on_bits(w)
                                              : ww_formula_by_algebra(w);
}

bool ww_formula_apply(ww_dag *dag, const ww_op *op, const ww_dag_term *sources,
                      ww_dag_term *result) {
    work w = {dag, op->data, op->immediate, 0, result->class, sources[0], sources[1], sources[2]};
    if (w.operation->formula == WW_FORMULA_ROUNDED) {
        const ww_rounded *rounded = (const void *)(uintptr_t)op->immediate;
        w.operation = rounded->plain;
        w.rounding = 1 + rounding_code(rounded->rounding);
    }
    *result = apply(&w);
    result->uniform = true;
    for (unsigned i = 0; i < op->src_count; i++)
        result->uniform &= sources[i].uniform;
    return result->part[0] != WW_NO_NODE;
}
