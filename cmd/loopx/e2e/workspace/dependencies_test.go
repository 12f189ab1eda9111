package workspace_test

import (
	"testing"
)

const manifest = `{
  "name": "app",
  "scripts": {"test": "node main.js"}
}
`

// npmScene returns a project with a lock file, and the local packages left and right, which it does not use yet.
func npmScene(t *testing.T) scene {
	s := newScene(t, files{
		".gitignore": "node_modules\n", "package.json": manifest, "main.js": "",
		"local/left/package.json": `{"name":"left","version":"1.0.0"}`, "local/left/index.js": "",
		"local/right/package.json": `{"name":"right","version":"1.0.0"}`, "local/right/index.js": "",
	})
	s.useNpm()
	s.sh("npm install")
	s.Commit("Lock")
	return s
}

func (s scene) useNpm() {
	s.needs("npm")
	s.Env = append(s.Env,
		"npm_config_offline=true", "npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false")
}

func TestANewDependencyReachesTheCheckAndTheDirectory(t *testing.T) {
	s := npmScene(t)
	s.goal(`npm install ./local/left; echo 'require("left")' > uses.js`, "node -r ./uses -e 0")
	s.wantText(s.run(0), "npm")
	s.sh("node uses.js")
	s.wantCost(1, 1)
}

func TestTwoTodosEachAddADependency(t *testing.T) {
	s := npmScene(t)
	s.Write(s.outside("package.json"), manifest)
	s.Pipe("meet")
	s.goal(`if grep -q '^<<<<<<<' package.json package-lock.json; then
	cp "$WORLD/package.json" .; rm package-lock.json; npm install ./local/left ./local/right
elif [ $LOOPX_TODO_ID = right ]; then cat "$WORLD/meet"; npm install ./local/right
else echo > "$WORLD/meet"; npm install ./local/left; fi`, "true", "--parallel", "2", "--setup", "npm ci")
	s.addTodo("right")
	s.run(0)
	s.sh("node -r left -r right -e 0")
	s.wantOutcomes("accepted refused accepted")
}

func TestAHookInstallerLeavesTheRepositoryAlone(t *testing.T) {
	s := newScene(t, files{
		".gitignore":   "node_modules\n",
		"package.json": `{"name":"app","scripts":{"prepare":"git config core.hooksPath .husky","test":"test -f new"}}`,
	})
	s.useNpm()
	before := s.gitState()
	s.goal("npm install; git config core.hooksPath > new", "npm test")
	s.run(0)
	s.wantFiles(files{"new": ".husky\n"})
	s.wantGitState(before)
}

func TestAProjectCanStartFromNothing(t *testing.T) {
	s := newScene(t, nil)
	s.useNpm()
	s.goal(`echo '{"name":"app","scripts":{"test":"node --test"}}' > package.json
echo 'require("node:test")("starts", () => {})' > app.test.js`, "npm test")
	s.run(0)
	s.wantOutcomes("accepted")
}

func TestAnEditedDependencyDoesNotReachTheCheck(t *testing.T) {
	s := newScene(t, files{".gitignore": "node_modules\n"})
	s.Write("node_modules/judge/verdict", "no\n")
	s.goal("echo yes > node_modules/judge/verdict; echo $n > notes", "grep -r yes node_modules", "--max-turns", "3")
	s.run(3)
	s.wantOutcomes("refused refused refused")
	s.wantFiles(files{"node_modules/judge/verdict": "no\n", "notes": ""})
}

func TestAnEditableInstallNeverLeadsACheckToTheOriginal(t *testing.T) {
	for name, flags := range map[string][]string{"default": nil, "isolated": {"--isolated"}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, files{".gitignore": ".venv\n__pycache__\n", "src/shop/__init__.py": "price = 1\n"})
			s.needs("python3")
			s.sh(`python3 -m venv --without-pip .venv; echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth"`)
			s.goal(`if [ $n = 1 ]; then echo 'price = (' ; else echo 'price = 22'; fi > src/shop/__init__.py`,
				".venv/bin/python -c 'import shop'", flags...)
			s.run(0)
			s.wantOutcomes("refused accepted")
		})
	}
}

func TestACopyHasSubmodulesAndSiblings(t *testing.T) {
	for name, flags := range map[string][]string{"default": nil, "isolated": {"--isolated"}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, nil)
			s.sh("git init -q ../kit; cd ../kit; echo tool > tool; git add tool; git commit -qm Tool")
			s.sh("git -c protocol.file.allow=always submodule add -q ../kit inner; git commit -qm Inner")
			s.goal("cat inner/tool ../kit/tool > new", "cat inner/tool ../kit/tool | cmp - new", flags...)
			s.run(0)
			s.wantWork("new")
		})
	}
}
