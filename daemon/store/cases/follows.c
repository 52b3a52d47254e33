#include "daemon/store/cases/follows.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_HOSTS = 32, MOST_ITEMS = KV_RECENT + 3 * MOST_HOSTS };

/* Oldest first. */
typedef struct {
    kv_observation items[MOST_ITEMS];
    int count;
} sample;

/* Ids, as the members of a JSON list. */
typedef struct {
    char text[21 * MOST_ITEMS];
} id_list;

static void add_id(id_list *list, int64_t id) {
    kv_text_append(list->text, sizeof list->text, "%s%lld", *list->text ? "," : "", (long long)id);
}

static void add(sample *self, kv_observation item) {
    int place = self->count;
    while (place && kv_ran_before(&item, &self->items[place - 1]))
        place--;
    if (!kv_exists(&item) || (place && !kv_ran_before(&self->items[place - 1], &item)))
        return;
    for (int i = self->count++; i > place; i--)
        self->items[i] = self->items[i - 1];
    self->items[place] = item;
}

/* On a large farm, the latest observations may hold nothing of the hosts that fail. */
static void gather(kv_db *db, int64_t seq, const kv_recent *recent, const kv_standings *standings,
                   sample *self) {
    for (const kv_observation *item = recent->items; item < recent->items + recent->count; item++)
        add(self, *item);
    for (int i = 0, hosts = 0; i < standings->count && hosts < MOST_HOSTS; i++) {
        const kv_standing *each = &standings->items[i];
        if (!each->stands && !each->is_current)
            continue;
        hosts++;
        add(self, each->failure);
        add(self, each->first_bad);
        add(self, kv_track_before((kv_track){db, seq, each->failure.place}, false, &kv_latest));
    }
}

static const kv_standing *standing_at(const kv_standings *standings, int64_t place) {
    for (int i = 0; i < standings->count; i++)
        if (standings->items[i].failure.place == place && standings->items[i].stands)
            return &standings->items[i];
    return NULL;
}

static const kv_observation *first_failure(const sample *self, int64_t place_or_0) {
    for (const kv_observation *item = self->items; item < self->items + self->count; item++)
        if (item->failed && (!place_or_0 || item->place == place_or_0))
            return item;
    return NULL;
}

/* Whether a pass could have failed as well: it isn't from before the break. */
static bool is_comparable(const sample *self, const kv_observation *pass, int64_t place_or_0) {
    for (const kv_observation *item = self->items; item < self->items + self->count; item++)
        if (item->failed && (!place_or_0 || item->place == place_or_0) &&
            (kv_ran_before(item, pass) || kv_is_same_build(item, pass)))
            return true;
    return false;
}

/* The host has failed ever since its first failure, while another has passed. One failure that a
 * later build has cleared says nothing of its host. */
static bool is_singled_out(const sample *self, const kv_observation *first, bool stands) {
    int failures = 0;
    bool others_passed = false, same_build_passed = false;
    for (const kv_observation *item = self->items; item < self->items + self->count; item++) {
        if (item->place == first->place && item >= first && !item->failed)
            return false;
        failures += item->place == first->place && item->failed;
        if (!item->failed && !first_failure(self, item->place)) {
            others_passed |= is_comparable(self, item, first->place);
            same_build_passed |= kv_is_same_build(item, first);
        }
    }
    return others_passed && (stands || same_build_passed || failures > 1);
}

static bool find_hosts(const sample *self, const kv_standings *standings, id_list *places) {
    id_list found = {""};
    for (const kv_observation *item = self->items; item < self->items + self->count; item++) {
        if (item != first_failure(self, item->place))
            continue;
        if (!is_singled_out(self, item, standing_at(standings, item->place)))
            return false;
        add_id(&found, item->place);
    }
    *places = found;
    return *found.text;
}

/* The set's label with the same key as this one, or 0. */
static int64_t label_like(kv_db *db, int64_t label, int64_t set) {
    return kv_db_integer(db,
                         "SELECT label FROM label_members"
                         " WHERE labels = ? AND key = (SELECT key FROM labels WHERE id = ?)",
                         "ll", set, label);
}

/* Every failure has the label, and the passes have others of its key. Those others must repeat, or
 * a label that differs each night would seem to explain any failure. */
static bool sets_apart(kv_db *db, const sample *self, int64_t label) {
    int64_t others[MOST_ITEMS];
    int passes = 0, distinct = 0;
    for (const kv_observation *item = self->items; item < self->items + self->count; item++) {
        int64_t own = label_like(db, label, item->labels);
        if (item->failed != (own == label))
            return false;
        if (item->failed || !own)
            continue;
        int i = 0;
        while (i < distinct && others[i] != own)
            i++;
        others[i] = own;
        distinct += i == distinct;
        passes++;
    }
    return passes && distinct <= MAX(1, passes / 2);
}

static bool find_labels(kv_db *db, const sample *self, id_list *labels) {
    const kv_observation *failure = first_failure(self, 0);
    sqlite3_stmt *rows =
        kv_db_query(db, "SELECT label FROM label_members WHERE labels = ? AND key != 'commit'", "l",
                    failure ? failure->labels : 0);
    while (kv_db_next(db, rows))
        if (sets_apart(db, self, sqlite3_column_int64(rows, 0)))
            add_id(labels, sqlite3_column_int64(rows, 0));
    return *labels->text;
}

/* Leaves out the failures of earlier breaks, and then the passes from before this one, unless there
 * are no others. */
static void keep_the_present(sample *self, const kv_standings *standings, sample *present) {
    bool any_stands = kv_any_stands(standings), any_comparable = false;
    int kept = 0;
    for (const kv_observation *item = self->items; item < self->items + self->count; item++) {
        const kv_standing *host = standing_at(standings, item->place);
        if (!item->failed || !any_stands || (host && !kv_ran_before(item, &host->first_bad)))
            self->items[kept++] = *item;
    }
    self->count = kept;
    for (const kv_observation *item = self->items; item < self->items + self->count; item++)
        any_comparable |= !item->failed && is_comparable(self, item, 0);
    for (const kv_observation *item = self->items; item < self->items + self->count; item++)
        if (item->failed || !any_comparable || is_comparable(self, item, 0))
            present->items[present->count++] = *item;
}

static char *json_of(kv_db *db, const id_list *places, const id_list *labels) {
    sqlite3_stmt *row = kv_db_query(
        db,
        "SELECT json_object('hosts', json((SELECT json_group_array(host) FROM (SELECT host"
        "  FROM json_each('[' || ?1 || ']') e CROSS JOIN places p ON p.id = e.value ORDER BY 1))),"
        " 'labels', json((SELECT json_group_object(key, value) FROM (SELECT l.key, l.value"
        "  FROM json_each('[' || ?2 || ']') e CROSS JOIN labels l ON l.id = e.value ORDER BY 1))))",
        "tt", places->text, labels->text);
    char *json = kv_db_next(db, row) ? kv_duplicate(kv_column_text(row, 0)) : NULL;
    sqlite3_reset(row);
    return json;
}

kv_follows kv_follows_of(kv_db *db, int64_t seq, const kv_recent *recent,
                         const kv_standings *standings) {
    sample *whole = kv_allocate(2, sizeof *whole), *present = whole + 1;
    id_list places = {""}, labels = {""};
    gather(db, seq, recent, standings, whole);
    kv_follows found = {.hosts_explain = find_hosts(whole, standings, &(id_list){""}),
                        .labels_explain = find_labels(db, whole, &labels)};
    keep_the_present(whole, standings, present);
    find_hosts(present, standings, &places);
    if (!found.labels_explain)
        find_labels(db, present, &labels);
    if (*places.text || *labels.text)
        found.json = json_of(db, &places, &labels);
    free(whole);
    return found;
}
