#pragma once

/* From now on a fatal signal prints a backtrace and tells the daemon where it struck. */
void kv_crash_report_enable(void);
