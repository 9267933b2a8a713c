/* The table of texture and surface objects.
 *
 * A handle is a slot's number under a count of that slot's uses, so a destroyed handle does not
 * name the slot's next object. Slots never move and are never freed, so kernels read them without
 * the lock. */
#include "engine/texture/table.h"

#include "engine/block.h"
#include "engine/texture/texel.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

enum { SLOT_BITS = 20, CHUNK_SLOTS = 64, MAX_SLOTS = 1 << SLOT_BITS, MAX_USES = 2047 };

typedef struct slot {
    _Atomic uint64_t handle; /* 0 while the slot is free */
    ww_texture texture;
    void *owner;
    uint32_t number, uses;
    struct slot *next_free;

    /* The image's region, as found at generation `found_at` - 1 of the region table. */
    _Atomic(ww_region *) region;
    _Atomic uint64_t found_at;
} slot;

static struct {
    pthread_mutex_t lock;
    _Atomic(slot *) chunks[MAX_SLOTS / CHUNK_SLOTS];
    uint32_t slot_count;
    slot *free_slots;
    ww_texture_translator *translate;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static slot *slot_at(uint32_t number) {
    slot *chunk = table.chunks[number / CHUNK_SLOTS];
    return chunk ? chunk + number % CHUNK_SLOTS : NULL;
}

static slot *live_slot(uint64_t handle) {
    slot *found = slot_at(handle % MAX_SLOTS);
    return handle && found && found->handle == handle ? found : NULL;
}

static slot *take_slot(void) {
    slot *taken = table.free_slots;
    if (taken) {
        table.free_slots = taken->next_free;
    } else if (table.slot_count < MAX_SLOTS) {
        if (table.slot_count % CHUNK_SLOTS == 0)
            table.chunks[table.slot_count / CHUNK_SLOTS] =
                ww_heap_alloc(CHUNK_SLOTS * sizeof(slot));
        taken = slot_at(table.slot_count);
        taken->number = table.slot_count++;
    }
    return taken;
}

uint64_t ww_texture_create(const ww_texture_image *image, const ww_sampler *sampler, void *owner) {
    pthread_mutex_lock(&table.lock);
    slot *taken = take_slot();
    pthread_mutex_unlock(&table.lock);
    if (!taken)
        return 0;
    taken->texture = (ww_texture){.image = *image};
    if (sampler) {
        taken->texture.sampler = *sampler;
        ww_texel_of_border(image->format, sampler->border, taken->texture.border);
    }
    taken->owner = owner;
    taken->found_at = 0;
    taken->uses = taken->uses % MAX_USES + 1;
    uint64_t handle = (uint64_t)taken->uses << SLOT_BITS | taken->number;
    taken->handle = handle;
    return handle;
}

void *ww_texture_owner(uint64_t handle) {
    const slot *found = live_slot(handle);
    return found ? found->owner : NULL;
}

void ww_texture_disown(uint64_t handle) {
    live_slot(handle)->owner = NULL;
}

void ww_texture_destroy(uint64_t handle) {
    slot *found = live_slot(handle);
    found->handle = 0;
    pthread_mutex_lock(&table.lock);
    found->next_free = table.free_slots;
    table.free_slots = found;
    pthread_mutex_unlock(&table.lock);
}

static ww_region *region_of(slot *found, ww_memory *memory) {
    uint64_t now = ww_memory_generation(memory) + 1;
    if (found->found_at == now)
        return found->region;
    ww_region *region = ww_memory_find(memory, found->texture.image.address);
    if (region) {
        found->region = region;
        found->found_at = now;
    }
    return region;
}

/* From the image's address to the end of its last texel. */
static uint64_t extent_bytes(const ww_texture_image *image) {
    const ww_image_level *last = &image->levels[image->level_count - 1];
    if (!last->size[0] || !last->size[1])
        return 0;
    uint64_t rows = (uint64_t)last->size[1] * last->size[2];
    return last->offset_bytes + (rows - 1) * last->row_pitch_bytes +
           (uint64_t)last->size[0] * ww_texel_bytes(image->format);
}

void ww_texture_translate_with(ww_texture_translator *translate) {
    table.translate = translate;
}

static bool is_surface_instruction(const ww_block *block, const ww_op *op) {
    return block->view.launch->kernel->sites.items[op->site].instruction->opcode[0] == 's';
}

bool ww_texture_bind(ww_block *block, const ww_op *op, uint64_t handle, ww_binding *binding) {
    slot *found = live_slot(
        table.translate ? table.translate(handle, is_surface_instruction(block, op)) : handle);
    if (!found) {
        ww_fail(block, op, WW_LAUNCH_ILLEGAL_ADDRESS,
                "0x%" PRIx64 " is not a texture or surface object: it was destroyed, or never made",
                handle);
        return false;
    }
    const ww_texture_image *image = &found->texture.image;
    ww_region *region = region_of(found, ww_block_memory(block));
    if (!region) {
        ww_fail(block, op, WW_LAUNCH_ILLEGAL_ADDRESS,
                "the memory behind this texture or surface object was freed, or is not the GPU's");
        return false;
    }
    uint64_t offset = image->address - region->address, extent = extent_bytes(image);
    uint64_t allocated = region->size_bytes - offset;
    if (region->fill)
        region->fill(region, offset, WW_MIN(extent, allocated), WW_USE_READ);
    *binding = (ww_binding){
        &found->texture, region->host + offset, allocated, extent > allocated, region, NULL};
    return true;
}

void ww_texels_note(const ww_binding *binding, ww_access_kind kind, uint32_t width_bytes,
                    const uint8_t *const *texels, uint32_t lanes) {
    ww_texel_access *seen = binding->seen;
    if (seen->tap_count == WW_MAX_TAPS)
        return;
    unsigned tap = seen->tap_count++;
    seen->kind = kind;
    seen->width_bytes = width_bytes;
    seen->region = binding->region;
    seen->lanes[tap] = 0;
    WW_EACH_BIT (lane, lanes) {
        uint64_t offset = (uintptr_t)texels[lane] - (uintptr_t)binding->host;
        seen->lanes[tap] |= (uint32_t)(offset < binding->allocated_bytes) << lane;
        seen->addresses[tap][lane] = binding->texture->image.address + offset;
    }
}
