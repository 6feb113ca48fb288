# `make packages-SET` installs what is missing of PACKAGES_SET. Any .mk file may define a set or
# add to one with +=; packages.sh describes the entries. A target that installs and then builds
# does the second in a $(MAKE) of its own, or -j would start both at once.
PACKAGES_build += gcc=$(firstword $(CC)) libc6-dev=/usr/include/stdio.h \
	clang=$(firstword $(CLANG)) pkg-config=$(firstword $(PKG_CONFIG)) libbpf-dev=libbpf.pc \
	libelf-dev=libelf.pc zlib1g-dev=zlib.pc libmicrohttpd-dev=libmicrohttpd.pc \
	libsqlite3-dev=sqlite3.pc \
	libjansson-dev=jansson.pc libcurl4-openssl-dev=libcurl.pc libncurses-dev=ncursesw.pc \
	$(if $(shell grep -s '^ID=ubuntu' /etc/os-release),linux-tools-generic,bpftool)=$(BPFTOOL)
PACKAGES_test += $(PACKAGES_build) python3=python3 prometheus=prometheus prometheus=promtool \
	victoria-metrics=victoria-metrics

packages = $(if $(SKIP_PACKAGES),:,PACKAGE_SET=$2 PKG_CONFIG='$(PKG_CONFIG)' \
	sh deploy/packages.sh $1 $(PACKAGES_$2))

# The recipe of FOLDER/installed, whose prerequisites are a package.json and its lock file. npm works
# on a copy, so that it leaves nothing among the sources.
define npm_install
mkdir -p $(@D)
$(call step,NPM,$(@D))
cp $^ $(@D)
cd $(@D) && npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
touch $@
endef

.PHONY: can-build always

packages-%: always
	$(if $(PACKAGES_$*),,$(error there is no set of packages named "$*"))
	$(call packages,install,$*)

# One line about packages, in place of a screen of errors about headers.
can-build: $(filter packages-%,$(MAKECMDGOALS))
	$(call packages,check,build)

$(OBJECTS) $(BPF_OBJECTS) $(UNIT_OBJECTS) $(BUILD)/workload: | can-build
