/* Making JSON values. */
#include "report/json.h"

#include "report/safe_text.h"

#include <math.h>

void ww_json_put(json_object *object, const char *key, json_object *value) {
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

json_object *ww_json_put_object(json_object *object, const char *key) {
    json_object *member = json_object_new_object();
    ww_json_put(object, key, member);
    return member;
}

json_object *ww_json_put_array(json_object *object, const char *key) {
    json_object *member = json_object_new_array();
    ww_json_put(object, key, member);
    return member;
}

void ww_json_put_text(json_object *object, const char *key, const char *text) {
    ww_json_put(object, key, ww_json_text(text));
}

void ww_json_put_count(json_object *object, const char *key, uint64_t count) {
    ww_json_put(object, key, json_object_new_uint64(count));
}

json_object *ww_json_add_object(json_object *array) {
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}

json_object *ww_json_text(const char *text) {
    if (!text)
        return NULL;
    ww_arena arena = {0};
    json_object *string = json_object_new_string(ww_valid_utf8(&arena, text));
    ww_arena_release(&arena);
    return string;
}

json_object *ww_json_count_if(bool known, uint64_t count) {
    return known ? json_object_new_uint64(count) : NULL;
}

/* Its value is the one that is read back from its text. */
json_object *ww_json_number_if(bool known, double value) {
    if (!known || !isfinite(value))
        return NULL;
    ww_text text = {0};
    ww_text_printf(&text, fabs(value) < 1e5 ? "%.6g" : "%.0f", value);
    ww_parse_decimal(text.bytes, &value);
    json_object *number = json_object_new_double_s(value, text.bytes);
    ww_text_release(&text);
    return number;
}
