PACKAGES_test-packages += $(PACKAGES_deb) $(PACKAGES_guest) git=git

.PHONY: test-packages

# The clone is built before any test takes the lock.
test-packages: packages-test-packages
	$(MAKE) deb dist $(BUILD)/workload
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	git clone --quiet "file://$(CURDIR)" "$$folder/clone" && \
	$(MAKE) -C "$$folder/clone" BUILD=build install PREFIX="$$folder/prefix" >/dev/null && \
	rm -rf "$$folder/clone" && \
	INSTALLED_PREFIX="$$folder/prefix" DEB=$(abspath $(DEB)) DIST=$(abspath $(DIST)) \
		LIVE_SLOWNESS=$${LIVE_SLOWNESS:-3} $(RUN_TESTS) --folder tests/packages $(ONLY)
