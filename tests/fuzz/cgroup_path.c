#include "base/text.h"
#include "fuzz.h"
#include "model/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *path = input_text("/", data, size);
    AUTO_FREE char *label = text_label(path);
    AUTO_FREE char *printed = text_printable(label);
    struct layout layout = layout_of(path, NULL);

    REQUIRE(layout.length <= strlen(path) && layout.pod_length <= layout.length);
    REQUIRE((layout.kind == KIND_POD) == (layout.uid[0] != '\0'));
    REQUIRE(strcmp(label, printed) == 0 && !strpbrk(label, "\n\r\033"));
    return 0;
}
