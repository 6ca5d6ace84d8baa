#ifndef CLI_RECORD_ADB_H
#define CLI_RECORD_ADB_H

#include "base/error.h"

/*
 * Serves `hwtrace record --adb`, with the running command's other flags. `recorder` and `command`
 * may be NULL. Returns the exit status, or -1.
 */
int record_on_device(const char *output, const char *recorder, char **command, struct error *err);

#endif
