# The last release, which test_release.py holds this build against. It names the same commit.
RELEASE_COMMIT := 0bfd85a6e2dd
RELEASE_TREE := $(BUILD)/release-$(RELEASE_COMMIT)
PACKAGES_test += git=git

.PHONY: test-release-build test-release-build-after-packages

$(RELEASE_TREE)/build/stallsplit:
	$(call step,RELEASE,$(RELEASE_TREE))
	rm -rf $(RELEASE_TREE)
	mkdir -p $(RELEASE_TREE)
	git archive $(RELEASE_COMMIT) Makefile bpf user | tar -x -C $(RELEASE_TREE)
	$(MAKE) -C $(RELEASE_TREE) BUILD=build WERROR= build/stallsplit >/dev/null

# A shallow clone or a source archive lacks the commit, and there the test skips itself.
test-release-build:
	if git cat-file -e '$(RELEASE_COMMIT)^{commit}' 2>/dev/null; then \
		$(MAKE) $(RELEASE_TREE)/build/stallsplit; \
	fi

test-release-build-after-packages: packages-test
	$(MAKE) test-release-build

test: test-release-build-after-packages
test-live: test-release-build
