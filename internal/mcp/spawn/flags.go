package spawn

// The flags of each program that the guard reads. One that is missing here fails closed: see [syntax.read].

// From the option tables of Node.js 20 and 25. V8's flags take a value only after an equals sign.
var nodeSyntax = syntax{
	underscores: true,
	refused: []ban{
		{inline, list("-e --eval -p --print")},
		{interactive, list("-i --interactive")},
		{debugger, list("--inspect* --debug --debug-brk --debug-port")},
		{noServer, list("-c --check --test --prof-process")},
		{remote, list("--entry-url --experimental-network-imports")},
		{hook, list(`-r --require --import --loader --experimental-loader --experimental-policy --snapshot-blob
			--experimental-config-file --experimental-default-config-file --test-reporter --test-global-setup`)},
	},
	complete: list("-v --version -h --help --run"),
	valued: list(`--run
		-C --allow-fs-read --allow-fs-write --build-snapshot-config --conditions --cpu-prof-dir --cpu-prof-interval
		--cpu-prof-name --diagnostic-dir --disable-proto --disable-warning --dns-result-order --env-file
		--env-file-if-exists --experimental-default-type --experimental-sea-config --heap-prof-dir --heap-prof-interval
		--heap-prof-name --heapsnapshot-near-heap-limit --heapsnapshot-signal --icu-data-dir --input-type
		--localstorage-file --max-http-header-size --max-old-space-size-percentage
		--network-family-autoselection-attempt-timeout --openssl-config --policy-integrity --redirect-warnings --report-dir
		--report-directory --report-filename --report-signal --secure-heap --secure-heap-min --security-revert --title
		--tls-cipher-list --tls-keylog --trace-event-categories --trace-event-file-pattern --trace-require-module
		--unhandled-rejections --use-largepages --v8-pool-size --watch-kill-signal --watch-path`),
	switches: list(`
		--no-* --harmony* --tls-max-v* --tls-min-v* --report-on-* --abort-on-uncaught-exception --allow-addons
		--allow-child-process --allow-inspector --allow-net --allow-wasi --allow-worker --async-context-frame
		--build-snapshot --cpu-prof --disable-sigusr1 --disable-wasm-trap-handler --disallow-code-generation-from-strings
		--enable-etw-stack-walking --enable-fips --enable-source-maps --experimental-abortcontroller
		--experimental-addon-modules --experimental-detect-module --experimental-eventsource --experimental-fetch
		--experimental-global-customevent --experimental-global-navigator --experimental-global-webcrypto
		--experimental-import-meta-resolve --experimental-inspector-network-resource --experimental-json-modules
		--experimental-modules --experimental-network-inspection --experimental-permission --experimental-print-required-tla
		--experimental-quic --experimental-repl-await --experimental-report --experimental-require-module
		--experimental-shadow-realm --experimental-specifier-resolution --experimental-sqlite --experimental-strip-types
		--experimental-top-level-await --experimental-transform-types --experimental-vm-modules
		--experimental-wasi-unstable-preview1 --experimental-wasm-modules --experimental-websocket --experimental-webstorage
		--experimental-worker --experimental-worker-inspection --expose-gc --expose-internals --force-context-aware
		--force-fips --force-node-api-uncaught-exceptions-policy --frozen-intrinsics --heap-prof --http-parser
		--huge-max-old-generation-size --insecure-http-parser --interpreted-frames-native-stack --jitless --napi-modules
		--network-family-autoselection --node-memory-debug --openssl-legacy-provider --openssl-shared-config
		--pending-deprecation --permission --preserve-symlinks --preserve-symlinks-main --prof --report-compact
		--report-exclude-env --report-exclude-network --report-uncaught-exception --strip-types --throw-deprecation
		--trace-atomics-wait --trace-deprecation --trace-env --trace-env-js-stack --trace-env-native-stack
		--trace-events-enabled --trace-exit --trace-promises --trace-sigint --trace-sync-io --trace-tls --trace-uncaught
		--trace-warnings --track-heap-objects --use-bundled-ca --use-env-proxy --use-openssl-ca --use-system-ca --watch
		--watch-preserve-output --zero-fill-buffers`),
}

var pythonSyntax = syntax{
	refused:  []ban{{inline, list("-c")}, {interactive, list("-i")}},
	complete: list("-V --version -h -? --help*"),
	final:    "-m",
	valued:   list("-m -W -X --check-hash-based-pycs"),
	switches: list("-b -B -d -E -I -O -P -q -R -s -S -t -u -v -x"),
}

// From Bun 1.3. Its --config takes a value only after an equals sign.
var bunSyntax = syntax{
	refused: []ban{
		{inline, list("-e --eval -p --print")},
		{debugger, list("--inspect*")},
		{hook, list("-r --preload --require --import -l --loader")},
	},
	complete: list("-v --version --revision -h --help"),
	valued: list(`
		-d -F --conditions --console-depth --cpu-prof-dir --cpu-prof-interval --cpu-prof-name --cwd --define
		--dns-result-order --drop --elide-lines --env-file --extension-order --feature --fetch-preconnect --filter
		--heap-prof-dir --heap-prof-name --install --jsx-factory --jsx-fragment --jsx-import-source --jsx-runtime
		--main-fields --max-http-header-size --port --shell --title --tsconfig-override --unhandled-rejections --user-agent`),
	switches: list(`
		-b -i --no-* --bun --cpu-prof --cpu-prof-md --expose-gc --heap-prof --heap-prof-md --hot --if-present --parallel
		--prefer-latest --prefer-offline --preserve-symlinks --preserve-symlinks-main --redis-preconnect --sequential
		--silent --smol --sql-preconnect --throw-deprecation --use-bundled-ca --use-openssl-ca --use-system-ca --watch
		--workspaces --zero-fill-buffers`),
}

// From Deno 2.8, where -c names a configuration file and -r reloads the cache.
var denoSyntax = syntax{
	refused: []ban{
		{inline, list("--eval --eval-file")},
		{debugger, list("--inspect*")},
		{hook, list("--preload --require --import")},
	},
	complete: list("-v -V --version -h --help"),
	valued: list(`
		-c -f -L --cert --conditions --config --cpu-prof-dir --cpu-prof-interval --cpu-prof-name --cwd --ext --filter
		--host --import-map --location --lock --log-level --minimum-dependency-age --port --seed`),
	switches: list(`
		-A -E -I -N -P -q -r -R -S -W --allow-* --deny-* --ignore-* --no-* --unstable* --watch* --cached-only --check
		--coverage --cpu-prof --env --env-file --frozen --node-modules-dir --parallel --permission-set --quiet --recursive
		--reload --unsafely-ignore-certificate-errors --vendor`),
}

// The flags of uv, uv run and uvx together.
var uvSyntax = syntax{
	complete: list("-V --version -h --help"),
	valued: list(`
		-b -c -C -f -i -p -P -w --allow-insecure-host --build-constraints --cache-dir --color --config-file --config-setting
		--config-settings-package --constraints --default-index --directory --env-file --exclude-newer
		--exclude-newer-package --extra --extra-index-url --find-links --fork-strategy --from --group --index
		--index-strategy --index-url --keyring-provider --link-mode --no-binary-package --no-build-isolation-package
		--no-build-package --no-editable-package --no-extra --no-group --no-sources-package --only-group --overrides
		--package --prerelease --prerelease-package --project --python --python-platform --python-preference
		--refresh-package --reinstall-package --resolution --upgrade-group --upgrade-package --with --with-editable
		--with-requirements`),
	switches: list(`
		-m -n -q -s -U -v --all-* --no-* --active --compile-bytecode --dev --exact --frozen --gui-script --isolated
		--locked --managed-python --module --native-tls --offline --only-dev --quiet --refresh --reinstall --script
		--system-certs --upgrade --verbose`),
}

// GNU env accepts any unambiguous start of a long flag.
var envSyntax = syntax{
	refused:  []ban{{shellLine, list("-S --s*")}},
	valued:   list("-a -C -P -u --argv0 --chdir --unset"),
	switches: list("-i -v --debug --ignore-environment"),
}

var rubySyntax = syntax{
	refused:  []ban{{inline, list("-e")}, {hook, list("-r")}},
	complete: list("--version -h --help"),
	valued:   list("-C -E -I"),
	switches: list("-0 -1 -2 -S -U -w -W --jit --yjit --disable-* --enable-*"),
}

var perlSyntax = syntax{
	refused:  []ban{{inline, list("-e -E")}, {hook, list("-m -M")}, {debugger, list("-d")}},
	complete: list("-v --version -h --help"),
	valued:   list("-I"),
	switches: list("-S -t -T -w -W -X"),
}

var phpSyntax = syntax{
	refused:  []ban{{inline, list("-r -B -R -E --run --process-*")}, {interactive, list("-a --interactive")}},
	complete: list("-v --version -h --help"),
	valued:   list("-c -d"),
	switches: list("-f -n -q"), // the value of -f is the script
}
