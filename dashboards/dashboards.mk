# `make dashboards` writes dashboards/*.json anew, and `make test-dashboards` tests them and the rules.
PACKAGES_dashboards += nodejs=node npm=npm
PACKAGES_test-dashboards += $(PACKAGES_test) $(PACKAGES_dashboards)

# The compiler works on a copy, so that it leaves nothing among the sources.
GENERATOR := $(BUILD)/dashboards

.PHONY: dashboards recording test-dashboards

$(GENERATOR)/installed: dashboards/source/package.json dashboards/source/package-lock.json
	$(npm_install)

$(GENERATOR)/generated: $(GENERATOR)/installed dashboards/source/tsconfig.json \
		$(wildcard dashboards/source/*.ts)
	$(call step,TSC,$(@D)/json)
	rm -rf $(@D)/*.ts $(@D)/compiled $(@D)/json
	mkdir $(@D)/json
	cp $(filter-out $<,$^) $(@D)
	cd $(@D) && node_modules/.bin/tsc && node compiled/main.js json
	touch $@

dashboards: packages-dashboards
	$(MAKE) $(GENERATOR)/generated
	cp $(GENERATOR)/json/*.json dashboards/

recording: packages-test
	$(MAKE) $(BUILD)/stallsplit $(BUILD)/workload
	PYTHONPATH=tests:tests/live $(subst tests/run.py,tests/dashboards/record.py,$(RUN_TESTS)) $(ONLY)

test-dashboards: packages-test-dashboards
	$(MAKE) $(GENERATOR)/generated $(BUILD)/stallsplit $(BUILD)/workload
	GENERATED_DASHBOARDS=$(GENERATOR)/json $(RUN_TESTS) --folder tests/dashboards $(ONLY)
