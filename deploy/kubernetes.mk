IMAGE ?= localhost/stallsplit:$(VERSION)
IMAGE_ARCHIVE := $(BUILD)/stallsplit-image.tar
HELM ?= $$(sh deploy/conda.sh kubernetes-helm=4)/helm

PACKAGES_image-root += $(PACKAGES_build) binutils=strip ncurses-base=/lib/terminfo/x/xterm \
	ca-certificates=/usr/share/ca-certificates/mozilla
PACKAGES_image += $(PACKAGES_image-root) umoci=umoci

.PHONY: image image-root manifest

# cp is there so that an init container can hand the program to another container.
image-root: $(BUILD)/stallsplit
	$(call step,GATHER,$(BUILD)/image/root)
	rm -rf $(BUILD)/image/root
	bash deploy/image/root.sh $(BUILD)/image/root $< "$$(command -v cp)"
	strip --strip-debug $(BUILD)/image/root/usr/bin/stallsplit

# The settings are those of deploy/Containerfile.
image: packages-image
	$(MAKE) image-root
	$(call step,IMAGE,$(IMAGE_ARCHIVE))
	bash deploy/image/archive.sh $(BUILD)/image/root '$(IMAGE)' $(IMAGE_ARCHIVE) \
		--config.env PATH=/usr/bin --config.env LANG=C.UTF-8 --config.exposedports 14205/tcp \
		--config.label org.opencontainers.image.title=stallsplit \
		--config.entrypoint /usr/bin/stallsplit --config.cmd serve --config.cmd=--listen=:14205

MANIFEST ?= deploy/stallsplit.yaml

manifest:
	$(call step,HELM,$(MANIFEST))
	helm=$(HELM) && sh deploy/manifest.sh "$$helm" '$(MANIFEST)'

.PHONY: install-kubectl uninstall-kubectl

install: install-kubectl
uninstall: uninstall-kubectl

install-kubectl:
	$(call step,INSTALL,$(DESTDIR)$(PREFIX)/bin/kubectl-stallsplit)
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 deploy/kubectl-stallsplit "$(DESTDIR)$(PREFIX)/bin/"

uninstall-kubectl:
	rm -f "$(DESTDIR)$(PREFIX)/bin/kubectl-stallsplit"
