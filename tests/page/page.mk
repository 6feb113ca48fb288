# `make test-page` opens the agent's page in Chromium, and `make lint` checks its scripts.
PACKAGES_browser += chromium=chromium chromium-driver=chromedriver python3-selenium fonts-inter \
	fonts-dejavu-core
PACKAGES_test-page += $(PACKAGES_test) $(PACKAGES_browser)
PACKAGES_lint += nodejs=node npm=npm

# Debian's Selenium is for Debian's Python.
RUN_BROWSER_TESTS = PYTHONPATH=tests/live $(subst python3,/usr/bin/python3,$(RUN_TESTS))
CHECKERS := $(BUILD)/checkers

.PHONY: test-page lint-scripts

test-page: packages-test-page
	$(MAKE) $(BUILD)/stallsplit $(BUILD)/workload
	$(RUN_BROWSER_TESTS) --folder tests/page $(ONLY)

$(CHECKERS)/installed: tests/page/package.json tests/page/package-lock.json
	$(npm_install)

LINTED_SCRIPTS = $(filter %.js %.jsx %.mjs %.ts %.css,$(LINTED))

lint-files: lint-scripts

lint-scripts: $(CHECKERS)/installed
	$(call lint_with,BIOME,$(CHECKERS)/node_modules/.bin/biome lint --error-on-warnings, \
		$(LINTED_SCRIPTS))
	$(call lint_with,TSC,$(CHECKERS)/node_modules/.bin/tsc --project, \
		$(if $(filter user/web/%,$(LINTED)),user/web))
