/* The PTX parser and linker, on text written to show each piece of syntax, and on damaged text. */
#include "base/text.h"
#include "ptx/module.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#define HEADER ".version 9.0\n.target sm_90a, debug\n.address_size 64\n"

static ww_arena arena;

static ww_ptx_module *parse(const char *text) {
    ww_ptx_module *module = NULL;
    ww_error err;
    text = ww_arena_printf(&arena, HEADER "%s", text);
    if (!ww_ptx_parse(&arena, text, strlen(text), &module, &err))
        fail_msg("%s", err.message);
    return module;
}

static const ww_ptx_body *body_in(const ww_ptx_module *module, const char *name) {
    const ww_ptx_body *body = NULL;
    ww_error err;
    if (!ww_ptx_body_of(ww_ptx_find_function(module, name), &body, &err))
        fail_msg("%s", err.message);
    return body;
}

static const ww_ptx_body *kernel(const char *statements) {
    return body_in(parse(ww_arena_printf(&arena, ".global .u32 g[8]; .entry k() {%s}", statements)),
                   "k");
}

static ww_ptx_operand source_of(const char *operand) {
    const ww_ptx_body *body =
        kernel(ww_arena_printf(&arena, ".reg .b64 r; mov.b64 r,%s;", operand));
    assert_int_equal(body->instructions.items[0].operand_count, 2);
    return body->instructions.items[0].operands[1];
}

/* The first error of the module or of any body, or "". */
static const char *first_error(const char *text, size_t length) {
    ww_ptx_module *module = NULL;
    const ww_ptx_body *body = NULL;
    ww_error err;
    bool ok = ww_ptx_parse(&arena, text, length, &module, &err);
    for (size_t i = 0; ok && i < module->functions.count; i++)
        ok = !module->functions.items[i]->defined ||
             ww_ptx_body_of(module->functions.items[i], &body, &err);
    return ok ? "" : ww_arena_strdup(&arena, err.message);
}

static void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("`%s` lacks `%s`", text ? text : "NULL", part);
}

static void assert_refused(const char *text, const char *cause) {
    text = ww_arena_printf(&arena, HEADER "%s", text);
    assert_contains(first_error(text, strlen(text)), cause);
}

WW_TEST(reads_signatures) {
    ww_ptx_module *module =
        parse(".func (.param .b32 r) f(.param .b32 early);\n"
              ".visible .entry k(.param .u64 .ptr .global .align 16 p,\n"
              "  .param .align 4 .b8 s[12]) .maxntid 128 .minnctapersm 2\n"
              "  .explicitcluster .reqnctapercluster 2, 3 .maxnreg 40 { ret; }\n"
              ".weak .func (.param .b32 r) f(.param .b32 x) .noreturn { ret; }");
    assert_int_equal(module->target, 90);
    assert_int_equal(module->version_major, 9);
    assert_true(module->debug);
    assert_int_equal(module->functions.count, 2);
    const ww_ptx_function *k = ww_ptx_find_function(module, "k");
    assert_true(k->entry && k->visible);
    assert_int_equal(k->parameters.items[0]->align_bytes, 8);
    assert_int_equal(k->parameters.items[1]->size_bytes, 12);
    assert_memory_equal(k->max_threads, ((uint32_t[]){128, 1, 1}), 12);
    assert_memory_equal(k->required_cluster, ((uint32_t[]){2, 3, 1}), 12);
    assert_int_equal(k->min_blocks * 100 + k->max_registers, 240);
    const ww_ptx_function *f = ww_ptx_find_function(module, "f");
    assert_true(f->defined && f->weak && f->results.count == 1);
    assert_string_equal(f->parameters.items[0]->name, "x");
}

WW_TEST(reads_initial_values) {
    ww_ptx_module *module = parse(".global .b8 bytes[9] = {1, 255, 010, 0x10, 1 + 1, 7};\n"
                                  ".const .s16 rows[][2] = {{-1}, {2, 3}, {4}};\n"
                                  ".global .attribute(.managed) .v2 .f32 v = {.5, 0f40000000};\n"
                                  ".extern .shared .align 16 .b8 dynamic[];");
    const ww_ptx_variable *bytes = ww_ptx_find_variable(module, "bytes");
    assert_int_equal(bytes->initial_bytes, 6);
    assert_memory_equal(bytes->initial, ((uint8_t[]){1, 255, 8, 16, 2, 7}), 6);
    const ww_ptx_variable *rows = ww_ptx_find_variable(module, "rows");
    assert_int_equal(rows->size_bytes, 12);
    assert_memory_equal(rows->initial, ((int16_t[]){-1, 0, 2, 3, 4, 0}), 12);
    const ww_ptx_variable *v = ww_ptx_find_variable(module, "v");
    assert_true(v->managed && v->align_bytes == 8);
    assert_memory_equal(v->initial, ((float[]){0.5F, 2}), 8);
    assert_int_equal(ww_ptx_find_variable(module, "dynamic")->size_bytes, 0);
}

WW_TEST(leaves_relocations_for_addresses) {
    ww_ptx_module *module =
        parse(".func f(); .global .u32 x[4];\n"
              ".global .u64 table[] = {f, generic(x)+8, 5};\n"
              ".global .u8 packed[3] = {9, 0xFF00(generic(x)+4), 0xFF00(258)};");
    const ww_ptx_variable *table = ww_ptx_find_variable(module, "table");
    const ww_ptx_relocation *first = table->relocations.items, *second = first + 1;
    assert_int_equal(table->size_bytes, 24);
    assert_ptr_equal(first->function, ww_ptx_find_function(module, "f"));
    assert_true(second->generic && second->addend == 8 && second->offset == 8);
    const ww_ptx_variable *packed = ww_ptx_find_variable(module, "packed");
    const ww_ptx_relocation *byte = packed->relocations.items;
    assert_true(byte->offset == 1 && byte->first_byte == 1 && byte->size_bytes == 1);
    assert_int_equal(byte->addend, 4);
    assert_memory_equal(packed->initial, ((uint8_t[]){9, 0, 1}), 3);
}

WW_TEST(folds_constants) {
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"2+3*4", 14},
                 {"(2+3)*-4", -20},
                 {"WARP_SZ-1", 31},
                 {"0b101|0X10U", 21},
                 {"-8>>1", -4},
                 {"(.u64)-8>>61", 7},
                 {"-1<0U", 0},
                 {"1.5>=1.5", 1},
                 {"!0?7 % 4:9", 3},
                 {"1<<64", 0},
                 {"~0==-1&&2", 1},
                 {"(1<<63)/-1", INT64_MIN},
                 {"-0f3F800000", 0xBF800000},
                 {"1e-1*0.0+2.", 0x4000000000000000}};
    for (size_t i = 0; i < WW_COUNT_OF(cases); i++)
        assert_int_equal(source_of(cases[i].text).bits, cases[i].value);
    assert_int_equal(source_of("0f00000000").kind, WW_OPERAND_F32);
    assert_int_equal(source_of("0.5").kind, WW_OPERAND_F64);
}

WW_TEST(reads_each_kind_of_operand) {
    assert_string_equal(source_of("%tid.x").name, "%tid.x");
    assert_string_equal(source_of("-r.h10").name, "h10");
    assert_true(source_of("!r").negated);
    assert_int_equal(source_of("g+8").offset, 8);
    assert_int_equal(source_of("g[3]").offset, 12);
    assert_int_equal(source_of("[r+-4]").offset, -4);
    assert_int_equal(source_of("[r - 4 + 12]").offset, 8);
    assert_int_equal(source_of("[240]").items[0].bits, 240);
    assert_int_equal(source_of("[r, {r, 1}]").items[1].item_count, 2);
    ww_ptx_operand pair = source_of("{r,_}|r");
    assert_int_equal(pair.kind, WW_OPERAND_PAIR);
    assert_int_equal(pair.items[0].items[1].kind, WW_OPERAND_SINK);
}

WW_TEST(splits_spellings) {
    const ww_ptx_instruction *cvt =
        kernel(".reg.pred p; @!p cvt.rn.f32 .shared::cta.2d.s64;")->instructions.items;
    assert_string_equal(cvt->spelling, "cvt.rn.f32.shared::cta.2d.s64");
    assert_string_equal(cvt->opcode, "cvt");
    assert_true(cvt->type_count == 2 && cvt->types[1] == WW_TYPE_S64 && cvt->guard->negated);
    assert_int_equal(cvt->modifier_count, 3);
    assert_string_equal(cvt->modifiers[1], "shared::cta");
}

WW_TEST(keeps_scopes_apart) {
    const ww_ptx_body *body = kernel(".reg .b32 %r<4000000000>, t; DONE: mov.b32 t,%r12;"
                                     "{.reg.b16 t; bra DONE; mov.b16%r12,t;DONE:}"
                                     "{.reg.b16 t; DONE: mov.b16 t,t; {bra DONE;}}"
                                     "bra DONE; bra END; END:");
    const ww_ptx_instruction *code = body->instructions.items;
    assert_int_equal(body->registers.count, 4);
    assert_int_equal(code[0].operands[1].index, code[2].operands[0].index);
    assert_int_equal(body->registers.items[code[2].operands[1].index].type, WW_TYPE_B16);
    assert_int_not_equal(code[2].operands[1].index, code[3].operands[0].index);
    assert_int_equal(code[1].operands[0].index, 3);
    assert_int_equal(code[4].operands[0].index, 3);
    assert_int_equal(code[5].operands[0].index, 0);
    assert_int_equal(code[6].operands[0].index, 7);
    assert_true(code[3].labelled && !code[2].labelled);
}

WW_TEST(expands_vector_registers) {
    const ww_ptx_operand *operands =
        kernel(".reg .v4 .f32 V; mov.f32 V, V.b;")->instructions.items[0].operands;
    assert_int_equal(operands[0].item_count, 4);
    assert_int_equal(operands[1].index, operands[0].items[2].index);
}

WW_TEST(reads_indirect_calls_and_branches) {
    const ww_ptx_body *body = kernel(".reg .b64 f; { .param .b32 a; p : .callprototype _ (.param "
                                     ".b32 _); call\n f,\n (a), p; } t: .branchtargets A, L<2>;"
                                     "brx.idx f, t; L1: ret; A: L0: ret;");
    const ww_ptx_operand *call = body->instructions.items[0].operands;
    assert_ptr_equal(call[1].items[0].variable, body->variables.items[0]);
    assert_int_equal(call[2].kind, WW_OPERAND_PROTOTYPE);
    ww_ptx_operand targets = body->instructions.items[1].operands[1];
    assert_int_equal(targets.item_count, 3);
    assert_true(targets.items[1].index == 3 && targets.items[2].index == 2);
}

WW_TEST(follows_inlining) {
    const ww_ptx_body *body =
        body_in(parse(".entry k() { nop; .loc 1 5 0 .loc 1 21 3\n"
                      ".loc 2 9 1, function_name $L__s0, inlined_at 1 21 3\n"
                      ".loc 2 4 7, function_name .debug_str+16, inlined_at 2 9 1\n nop;\n"
                      ".loc 2 0 7\n nop; .loc 1 30 2 nop; }\n"
                      ".file 1 \"a \\\"b\\\"\\303\\251.cu\", 1, 2\n .file 2 \"/inc\" \"h.h\"\n"
                      ".section .debug_str { $L__s0: .b8 95 // }\n }"),
                "k");
    const ww_ptx_instruction *code = body->instructions.items;
    assert_int_equal(body->location->line, 5);
    assert_ptr_equal(code[0].location, body->location);
    assert_string_equal(code[1].location->file, "/inc/h.h");
    assert_int_equal(code[1].location->inlined_at->line, 9);
    assert_string_equal(code[1].location->inlined_at->inlined_at->file, "a \"b\"\xC3\xA9.cu");
    assert_ptr_equal(code[2].location, code[1].location);
    assert_null(code[3].location->inlined_at);
    assert_int_equal(code[3].ptx_line, 9);
}

WW_TEST(keeps_an_instruction_that_it_cannot_understand) {
    const ww_ptx_body *body = kernel(".reg .b32 r;\n add.s32 r, {r, ?}, 1;\n bra NOWHERE;\n"
                                     "@%nothing ret; mov.b32 r, 1/0; mov.b32 r, 1;");
    const ww_ptx_instruction *code = body->instructions.items;
    assert_contains(code[0].problem, "PTX line 5: expected a value, but found '?'");
    assert_contains(code[1].problem, "PTX line 6: NOWHERE is not declared");
    assert_contains(code[2].problem, "guard");
    assert_contains(code[3].problem, "divided by zero");
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(code[i].operand_count, 0);
    assert_true(!code[4].problem && code[4].operand_count == 2);
}

WW_TEST(takes_text_as_people_save_it) {
    static const char text[] =
        "\xEF\xBB\xBF// \xC4\xE3\r\n.version 9.0\r\n.target sm_75\r\n"
        "#line 3\r\n.entry k() /* { \r\n */ {\r\n\t.pragma \"}\";ret;\r\n}\0";
    assert_string_equal(first_error(text, sizeof text), "");
}

WW_TEST(names_the_cause_and_the_line) {
    assert_contains(first_error("", 0), "expected .version, but the text ends");
    assert_refused(".entry k() {\n ret;\n", "the text ends inside the block that opens on line 4");
    assert_refused("\n.global .u33 x;", "PTX line 5: expected a type, but found '.u33'");
    assert_refused(".entry k() {\n\n ret }", "PTX line 6: expected ';', but found '}', in k");
    assert_refused(".entry k() { A: A: }", "A is defined twice");
    assert_refused(".global .u64 p = q;", "q is not declared");
    assert_refused(".global .b8 x[2] = {1, 2, 3, 4, 5};", "too many values");
    assert_refused(".global .align 3 .b8 x;", "power of two");
    assert_refused("\x01", "the byte 0x01");
}

WW_TEST(survives_any_cut_or_changed_byte) {
    static const char text[] = HEADER
        ".global .u8 t[4] = {1, 2, 0xFF(generic(t)+1)};\n.func (.param .b32 r) f() {ret;}\n"
        ".entry k(.param .u64 p) .maxntid 1, 2 { .reg .v2 .b32 %v<2>; .reg .pred q;\n"
        ".loc 1 2 3, function_name a, inlined_at 1 1 1\nL: @!q ld.v2.b32 %v1, [p+-4*(1.5>1)];"
        "{ .param .b32 x; call (x), f, (); } T: .branchtargets L; brx.idx %v0.x|q, T; }\n"
        ".file 1 \"a\\1\" /* end */";
    static const char replacements[] = "{}[(<\"/\\.%0;:\0\xFF";
    size_t refused = 0;
    assert_string_equal(first_error(text, sizeof text - 1), "");
    for (size_t length = 1; length < sizeof text; length++) {
        char *cut = memcpy(malloc(length), text, length);
        refused += *first_error(cut, length) != '\0';
        free(cut);
        for (size_t i = 0; i < sizeof replacements - 1; i++) {
            char *changed = ww_arena_copy(&arena, text, sizeof text);
            changed[length - 1] = replacements[i];
            const char *error = first_error(changed, sizeof text - 1);
            assert_true(!*error || ww_starts_with(error, "PTX line "));
        }
        ww_arena_release(&arena);
    }
    assert_true(refused > sizeof text / 2);
}

WW_TEST(links_names_to_one_definition) {
    ww_ptx_module *modules[] = {
        parse(".extern .func f(); .weak .func w() {} .func own() {} .extern .func vprintf();"
              ".extern .func other_name(); .extern .global .u32 x; .common .global .b8 c[4];"),
        parse(".visible .func f() {} .visible .func w() {} .func own() {} .common .global .b8 c[8];"
              ".visible .func other_name(); .alias other_name, f; .visible .global .u32 x;")};
    ww_error err;
    assert_true(ww_ptx_link(modules, 2, &err));
    static const char *const links[][2] = {{"f", "f"}, {"w", "w"}, {"other_name", "f"}};
    for (size_t i = 0; i < WW_COUNT_OF(links); i++)
        assert_ptr_equal(ww_ptx_find_function(modules[0], links[i][0])->definition,
                         ww_ptx_find_function(modules[1], links[i][1]));
    assert_ptr_equal(ww_ptx_find_function(modules[0], "own")->definition->module, modules[0]);
    assert_false(ww_ptx_find_function(modules[0], "vprintf")->definition->defined);
    assert_ptr_equal(ww_ptx_find_variable(modules[0], "x")->definition,
                     ww_ptx_find_variable(modules[1], "x"));
    assert_int_equal(ww_ptx_find_variable(modules[0], "c")->definition->size_bytes, 8);

    modules[0] = parse(".visible .func f() {}");
    assert_false(ww_ptx_link(modules, 2, &err));
    assert_contains(err.message, "two modules define the function f");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_signatures),
        cmocka_unit_test(reads_initial_values),
        cmocka_unit_test(leaves_relocations_for_addresses),
        cmocka_unit_test(folds_constants),
        cmocka_unit_test(reads_each_kind_of_operand),
        cmocka_unit_test(splits_spellings),
        cmocka_unit_test(keeps_scopes_apart),
        cmocka_unit_test(expands_vector_registers),
        cmocka_unit_test(reads_indirect_calls_and_branches),
        cmocka_unit_test(follows_inlining),
        cmocka_unit_test(keeps_an_instruction_that_it_cannot_understand),
        cmocka_unit_test(takes_text_as_people_save_it),
        cmocka_unit_test(names_the_cause_and_the_line),
        cmocka_unit_test(survives_any_cut_or_changed_byte),
        cmocka_unit_test(links_names_to_one_definition),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ww_arena_release(&arena);
    return failures;
}
