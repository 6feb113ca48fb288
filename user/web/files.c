#include "web/files.h"

#define EMBED(symbol, file, path, type)                                                            \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n"                            \
            ".incbin \"user/web/" file "\"\n.byte 0\n.popsection");

WEB_FILES(EMBED)
