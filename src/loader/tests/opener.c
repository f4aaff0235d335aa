/* Takes triples of "caller name mode" and opens each library, then lists the files in the process.
   The caller is the number of an earlier triple, whose library makes the call, or -1. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static int list(struct dl_phdr_info *file, size_t size, void *data) {
    printf("file %s\n", file->dlpi_name);
    return 0;
}

int main(int count, char **words) {
    void *handles[16] = {0};
    for (int i = 0; 3 * i + 3 < count; i++) {
        char **triple = words + 1 + 3 * i;
        int caller = atoi(triple[0]);
        void *(*open)(const char *, int) = dlopen;
        if (caller >= 0 && handles[caller]) open = dlsym(handles[caller], "open_from_here");
        handles[i] = open(triple[1], atoi(triple[2]));
        printf("load %s\n", handles[i] ? "done" : dlerror());
    }
    return dl_iterate_phdr(list, 0);
}
