# The man page and the shell completions, written by a program that links the commands' own tables.
MANUAL := $(BUILD)/manual
MANUAL_FILES := $(addprefix $(MANUAL)/stallsplit.,1 bash zsh fish)
MANUAL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard deploy/manual/*.c))

MANDIR ?= $(PREFIX)/share/man
BASH_COMPLETION_DIR ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(PREFIX)/share/zsh/site-functions
FISH_COMPLETION_DIR ?= $(PREFIX)/share/fish/vendor_completions.d

PACKAGES_test += man-db=man groff-base=groff zsh=zsh fish=fish

.PHONY: manual install-manual uninstall-manual

manual: $(MANUAL_FILES)

ifeq ($(CROSS_COMPILE),)
all: manual
MANUAL_WRITER := $(MANUAL)/write
else
# The writer has to run here, so a cross build makes it with this machine's compiler and libraries.
CC_FOR_BUILD ?= gcc
MANUAL_WRITER := $(BUILD)/native/manual/write

$(MANUAL_WRITER): always
	unset PKG_CONFIG_PATH PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR && \
	$(MAKE) BUILD=$(BUILD)/native CROSS_COMPILE= CC='$(CC_FOR_BUILD)' PKG_CONFIG=pkg-config \
		CFLAGS=-O0 CPPFLAGS= LDFLAGS= $@
endif

$(BUILD)/deploy/manual/%.o: deploy/manual/%.c | can-build
	@mkdir -p $(@D)
	$(call step,CC)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(MANUAL)/write: $(MANUAL_OBJECTS) $(filter-out $(BUILD)/user/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(call step,LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

$(MANUAL_FILES): $(MANUAL)/stallsplit.%: $(MANUAL_WRITER)
	@mkdir -p $(@D)
	$(call step,WRITE)
	$< $* >$@

install: install-manual
uninstall: uninstall-manual

install-manual: manual
	$(call step,INSTALL,the man page and completions)
	install -D -m 644 $(MANUAL)/stallsplit.1 "$(DESTDIR)$(MANDIR)/man1/stallsplit.1"
	install -D -m 644 $(MANUAL)/stallsplit.bash "$(DESTDIR)$(BASH_COMPLETION_DIR)/stallsplit"
	install -D -m 644 $(MANUAL)/stallsplit.zsh "$(DESTDIR)$(ZSH_COMPLETION_DIR)/_stallsplit"
	install -D -m 644 $(MANUAL)/stallsplit.fish "$(DESTDIR)$(FISH_COMPLETION_DIR)/stallsplit.fish"

uninstall-manual:
	rm -f "$(DESTDIR)$(MANDIR)/man1/stallsplit.1" "$(DESTDIR)$(BASH_COMPLETION_DIR)/stallsplit" \
		"$(DESTDIR)$(ZSH_COMPLETION_DIR)/_stallsplit" \
		"$(DESTDIR)$(FISH_COMPLETION_DIR)/stallsplit.fish"

-include $(MANUAL_OBJECTS:.o=.d)
