# `make test-pictures` draws the dashboards with Grafana's front end, in Chromium, and leaves them in
# build/pictures. `make pictures` does so at both widths and in both themes.
PACKAGES_test-pictures += python3=python3 prometheus=prometheus prometheus=promtool nodejs=node \
	npm=npm $(PACKAGES_build) $(PACKAGES_browser)

DRAWING := $(BUILD)/drawing

.PHONY: pictures test-pictures

$(DRAWING)/installed: $(addprefix tests/dashboards/drawing/,package.json package-lock.json .npmrc)
	$(npm_install)

# Grafana uses two versions of the router, and npm gives this package the wrong one.
$(DRAWING)/site/main.js: $(DRAWING)/installed \
		$(wildcard $(addprefix tests/dashboards/drawing/*.,js jsx html))
	$(call step,BUNDLE)
	cp $(filter-out $<,$^) $(DRAWING)
	cd $(DRAWING) && ln -sf ../../@grafana/ui/node_modules/react-router-dom \
		node_modules/react-router-dom-v5-compat/node_modules/
	cd $(DRAWING) && node_modules/.bin/esbuild main.jsx --bundle --minify --jsx=automatic \
		--log-level=error --outdir=site --define:process.env.NODE_ENV='"production"' \
		--loader:.ttf=empty --loader:.svg=dataurl --loader:.png=dataurl && cp index.html site

test-pictures: packages-test-pictures
	$(MAKE) $(DRAWING)/site/main.js $(BUILD)/stallsplit $(BUILD)/workload
	DRAWING=$(DRAWING)/site $(subst tests/live,tests/dashboards,$(RUN_BROWSER_TESTS)) \
		--folder tests/dashboards/drawing $(ONLY)

pictures: dashboards
	$(MAKE) test-pictures ALL=1 LIVE_SLOWNESS=4
