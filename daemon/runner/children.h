/* The processes that a plugin starts. They share its tensors, so none may outlive its call. */
#pragma once

#include <stdbool.h>

/* Makes every orphaned descendant a child, even one that has left the process group. */
void kv_children_adopt(void);

/* Exempts today's children: those started while loading, before any tensor was mapped. */
void kv_children_spare(void);

/* Kills and reaps the others, and their descendants. True if any was still running. */
bool kv_children_end(void);
