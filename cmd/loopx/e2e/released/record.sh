#!/usr/bin/env bash
# record.sh BINARY FOLDER: has a released loopx write a set of goals, and stores them in a new folder.
# Needs root on Linux amd64, an unstripped binary, git, jq, nm and python3.
set -euo pipefail

root=/tmp/loopx-released

# Namespaces and an empty environment keep this machine's name, id and user out of the data.
if [ "${RECORDING:-}" != yes ]; then
  binary=$(realpath "${1:?give the binary}")
  out=$(realpath -m "${2:?give a new folder for the data}")
  [ ! -e "$out" ] || { echo "$out exists, and a recording is never rewritten" >&2; exit 1; }
  mkdir "$root"
  trap 'rm -rf "$root"' EXIT
  unshare --uts --mount --pid --fork --mount-proc env -i \
    RECORDING=yes PATH="$root/bin:/usr/bin:/bin" HOME="$root/user" USER=recorder TZ=UTC NO_COLOR=1 \
    LOOPX_HOME="$root/home" TMPDIR="$root/tmp" GIT_CONFIG_NOSYSTEM=1 \
    bash "$(realpath "$0")" "$binary" "$out"
  exit
fi

out=$2
mkdir -p "$root"/{bin,user,tmp,projects,data/exports,data/expected}
cp "$1" "$root/bin/loopx"
hostname recorder
echo 00000000000000000000000000000001 >"$root/machine-id"
mount --bind "$root/machine-id" /etc/machine-id
echo 00000000-0000-0000-0000-000000000001 >"$root/boot-id"
mount --bind "$root/boot-id" /proc/sys/kernel/random/boot_id
git config --global user.name Recorder
git config --global user.email recorder@example.invalid
exec 3>&2 >"$root/log" 2>&1
set -E
trap 'echo "failed in ${FUNCNAME[*]:-main}, lines $LINENO ${BASH_LINENO[*]}" >&3; tail -n 20 "$root/log" >&3' ERR

# An outage must last 12 hours to open a gate. Go ignores faketime, so a copy gets a clock that is 13 hours slow.
mkdir "$root/past"
python3 - "$root/bin/loopx" "$root/past/loopx" <<'PYTHON'
import os, struct, subprocess, sys
source, target = sys.argv[1:]
symbols = map(str.split, subprocess.check_output(["nm", "-S", source], text=True).splitlines())
address, size = next((int(s[0], 16), int(s[1], 16)) for s in symbols if s[-1] == "time.Now")
program = bytearray(open(source, "rb").read())
now = slice(address - 0x400000, address - 0x400000 + size)
epoch = 2682288000
assert struct.pack("<I", epoch) in program[now]
program[now] = program[now].replace(struct.pack("<I", epoch), struct.pack("<I", epoch - 13 * 3600))
open(target, "wb").write(program)
os.chmod(target, 0o755)
PYTHON

# The agent is stored whole in each goal. It does what $ACT says, and without that it finishes its todo,
# so that an open turn can be carried on anywhere.
agent=$(cat <<'AGENT'
request=$(cat)
todo=$(printf %s "$request" | sed -n 's/.*"primary_action":"\([A-Za-z0-9_-]*\):.*/\1/p')
kind=validated_progress complete=true extra=
work() { rm -f src/broken; echo "$todo" >>"src/$todo.txt"; }
case $request in *'"route":"replan_required"'*) work() { extra=',"plan":{"todos":[{"text":"Finish"}]}'; } ;; esac
eval "${ACT:-work}" >&2
printf '{"schema_version":"loopx_turn_result_v0","turn_key":"%s","result_kind":"%s",' "$LOOPX_TURN_KEY" "$kind"
printf '"summary":"Worked","next_action":"Which way?","todo_complete":%s%s,' "$complete" "$extra"
printf '"usage":{"input_tokens":100,"cached_tokens":20,"output_tokens":3,"steps":2}}\n'
AGENT
)
adapter=$(jq -cn --arg agent "$agent" '["sh", "-c", $agent]')
host=(--host generic-cli --host-adapter-command-json "$adapter")

# What the agent, or the validator, may be told to do.
breaks='echo wrong >>src/broken'
asks='kind=user_action_required'
idles='complete=false'
hangs="touch $root/reached; sleep 60"
waits="touch $root/reached; until [ -e $root/go ]; do sleep 0.05; done"
fails() { printf '%s' "kind=host_failure extra=',\"host_failure\":{\"kind\":\"$1\",\"message\":\"Scripted\"}'"; }
says() { printf '%s' "extra=',$1'"; }

# project ID makes a repository, enters it, and makes ID the goal that lx names.
project() {
  id=$1
  echo "$id" >&3
  mkdir -p "$root/projects/$id/src"
  cd "$root/projects/$id"
  git init --quiet --template= --initial-branch main
  echo "A project." >README
  echo "first" >src/main.txt
  printf '%s\n' 'eval "${CHECK:-}"' 'test ! -e src/broken' >check.sh
  commit Start
}
commit() { git add --all; git commit --quiet --message "$1"; }
lx() { loopx "$@" --goal-id "$id"; }
create() { lx goal create --objective "Record $id" --validate "sh check.sh" --retry-delay 0 "${host[@]}" "$@"; }
goal() { project "$1"; create "${@:2}"; }
todos() { for todo; do lx todo add --todo-id "$todo" --text "Do $todo"; done; }
holds() { lx status --format json | jq -e "$1" >/dev/null; }
await() { for _ in $(seq 600); do "$@" && return; sleep 0.05; done; false; }
gate() { lx gate list --format json | jq -er --arg kind "$1" '.gates[] | select(.kind == $kind) | .gate_id'; }
logged() { lx events --type "$1" --format json | jq -es "length >= ${2:-1}" >/dev/null; }

# answer KIND [FLAGS] answers the open gate of that kind.
answer() {
  local gate_id
  gate_id=$(gate "$1")
  lx gate answer "$gate_id" "${@:2}"
}

# turn OUTCOME [ACT [FLAGS]] runs one turn, which must end that way.
turn() {
  local result
  result=$(ACT=${2:-} lx turn run-once --execute --format json "${@:3}" || true)
  echo "$result"
  [ "$(jq -r .outcome <<<"$result")" = "$1" ]
}

# begin COMMAND starts loopx in the background, as $running.
begin() {
  rm -f "$root/reached" "$root/go"
  loopx "$@" --goal-id "$id" &
  running=$!
}
reached() { await test -e "$root/reached"; }
kill_it() { kill -9 "$running"; wait "$running" || true; }
crash() { begin "$@"; reached; kill_it; }

# These open one gate each.
stall() { for _ in 1 2 3; do turn accepted "$idles"; done; }
keep_failing() { for _ in 1 2 3 4 5; do turn refused "$breaks"; done; }
keep_crashing() {
  for _ in 1 2 3 4 5; do ACT=$hangs crash turn run-once --execute; done
  turn failed
}
# long_outage ID makes a goal whose provider has been down for 13 hours.
long_outage() {
  PATH=$root/past:$PATH goal "$1"
  PATH=$root/past:$PATH todos one
  PATH=$root/past:$PATH turn outage "$(fails provider_overloaded)" --max-attempts 1
  turn outage "$(fails provider_overloaded)" --max-attempts 1
  gate outage
}

finished_four() {
  goal finished-four
  todos one two three four
  lx run
}

goal_file() {
  project goal-file
  cat >goal.yaml <<YAML
goal_id: goal-file
objective: Record goal-file
validate: sh check.sh
done_when: test -e src/last.txt
host: generic-cli
host_adapter_command_json: $(jq -n --arg argv "$adapter" '$argv')
write_scope: [src]
required_read: [README]
todos:
  - {id: one, text: Do one, accept: test -e src/one.txt}
  - {id: by-hand, text: Do it by hand, after: [one]}
  - {id: dropped, text: Do not}
YAML
  commit "Add the goal"
  loopx goal apply -f goal.yaml
  turn accepted
  sed -i -e '/dropped/d' -e 's/Do it by hand/Do it yourself/' -e '1a max_turns: 100' goal.yaml
  loopx goal apply -f goal.yaml
  touch src/broken
  lx todo complete by-hand && false
  mv src/broken src/by-hand.txt
  lx todo complete by-hand
  ACT="case \$todo in last) work ;; *) $(says '"plan":{"todos":[{"todo_id":"last","text":"Do last"}]}') ;; esac" lx run
}

replanned() {
  goal replanned --plan
  turn accepted "$(says '"plan":{"todos":[{"todo_id":"one","text":"Do one"},{"todo_id":"two","text":"Do two"},
    {"todo_id":"three","text":"Do three","after":["two"]}]}')"
  turn accepted "work; $(says '"decisions":[{"text":"Use a big library","alternatives":["A small one"],
    "reasons":["It is fast"],"evidence":["A benchmark"]}]')"
  lx decision add --text "Keep the API" --reason "People use it"
  lx replan --constraint "It must be small"
  turn refused "$(says '"plan":{"supersede":["unknown"],"todos":[{"text":"Guess"}]}')"
  turn accepted "$(says '"plan":{"reason":"Size comes first","supersede":["decision-1","one","two"],
    "todos":[{"todo_id":"small","text":"Do small"}]}')"
  turn accepted 'work; kind=repair_required complete=false'
  turn accepted 'work; kind=replan_required complete=false'
}

refused_left() {
  goal refused-left
  todos one two three
  turn accepted
  echo "A person's edit." >>README
  turn refused "work; $breaks"
}

edited_between() {
  goal edited-between
  echo "Uncommitted at the start." >>README
  todos one two
  turn accepted
  echo "A person's file." >notes.txt
  turn refused "work; $breaks"
  echo "A person's edit." >>src/main.txt
  commit "A person's commit"
  turn accepted
  holds '.state == "done"'
  todos three
  turn accepted
  lx goal pull
}

shelved() {
  goal shelved --on-stuck shelve
  todos one two
  turn stopped "echo half >src/half.txt; $asks"
  turn accepted
  test ! -e src/half.txt
}

violation_open() {
  goal violation-open --write-scope src
  todos one
  turn violated 'work; echo outside >>README; echo "# weakened" >>check.sh'
}

violation_accepted() {
  goal violation-accepted --write-scope src
  todos one two
  turn violated 'work; echo outside >>README'
  answer violation --accept-changes
  turn accepted
}

ignored_files() {
  project ignored-files
  printf '%s\n' .env '*.log' build/ >.gitignore
  commit "Ignore some files"
  mkdir build
  echo "built" >build/out
  echo "old" >run.log
  echo "EXAMPLE_TOKEN=not-a-real-value-0001" >.env
  create
  todos one two
  turn violated 'work; rm .env'
  lx turn undo
  turn accepted 'work; echo new >>run.log; echo rebuilt >build/out'
}

undone() {
  goal undone
  todos one two three
  turn accepted
  lx turn undo 1
  lx turn undo 1 --redo
  turn refused "work; $breaks"
  lx turn undo 2
  lx turn undo 2 --redo
  lx turn undo 2
  turn accepted
  lx turn undo 3
}

gates_answered() {
  long_outage gates-answered
  answer outage
  turn stopped "$asks"
  answer question --text "This way"
  turn stopped kind=iteration_failed
  answer iteration_failed --text "Try again"
  turn blocked "$(fails auth_failed)"
  answer environment
  stall
  answer stalled --text "Change a file"
  keep_failing
  answer failing --text "Remove src/broken"
  keep_crashing
  answer crashing
  turn accepted
}

gates_open() {
  goal gates-open --isolated
  todos asks gives-up stalls fails crashes blocked
  turn stopped "work; $asks"
  turn stopped kind=iteration_failed
  stall
  keep_failing
  keep_crashing
  turn blocked "$(fails quota_exhausted)"
  holds '.gates | length == 6'
}

purged() {
  goal purged
  todos one two
  turn accepted 'work; echo "Not for the record." >src/private.txt'
  lx audit purge "$(lx turn show --format json | jq -r .change.diff)" --reason "It was private"
}

imported() {
  LOOPX_HOME=$root/other-home goal imported
  LOOPX_HOME=$root/other-home todos one two three
  LOOPX_HOME=$root/other-home turn accepted
  LOOPX_HOME=$root/other-home lx audit export --with-trees --output "$root/imported.tar"
  LOOPX_HOME=$root/other-home loopx serve --stop
  loopx audit import --file "$root/imported.tar"
  turn accepted
}

synced() {
  goal synced --isolated --setup true --done-when "test -e src/two.txt"
  todos one two
  turn accepted
  echo "A person's edit." >>README
  commit "A person's commit"
  lx goal sync
  lx run
  lx goal pull
}

sync_conflict() {
  goal sync-conflict --isolated
  todos one
  turn accepted 'echo agent >src/main.txt'
  echo person >src/main.txt
  commit "A person's commit"
  lx goal sync || true
  holds '.todos | length == 2'
}

parallel_stale() {
  goal parallel-stale --isolated --parallel 2 --write-scope src
  todos slow quick
  ACT="work; [ \$todo != slow ] || { $waits; }" begin run
  reached
  await logged TodoCompleted
  lx replan --constraint "Slow is not wanted" --supersede slow --todo "Do it another way"
  await logged TodoCompleted 2
  touch "$root/go"
  wait "$running"
  todos kept
  turn violated 'work; echo outside >>README'
  turn refused "$breaks"
}

# One turn is done by the fleet, and the next waits on its queue with no worker left.
fleet_started() {
  goal fleet-started --isolated
  todos one
  local roles=()
  for role in scheduler validator worker; do
    loopx "$role" &
    roles+=($!)
  done
  lx goal start
  await logged GoalCompleted
  kill "${roles[@]:1}"
  wait "${roles[@]:1}"
  todos two
  await logged TurnStarted 2
  kill "${roles[0]}"
  wait "${roles[0]}"
}

paused() {
  goal paused
  todos one two three
  turn accepted work --turn-instance-id nightly-1 --agent-id night-shift
  turn accepted work --turn-instance-id nightly-1
  turn accepted work --validate "test -e src/two.txt" --timeout-seconds 60
  turn stopped kind=wait
  turn failed "$(fails contract_rejected)"
  CHECK="sleep 5" turn refused work --validation-timeout-seconds 0.2
  turn accepted "[ -e $root/crashed ] || { touch $root/crashed; exit 1; }; work; $idles"
  lx todo edit three --priority P1
  lx todo cancel three
  lx todo reopen three
  lx goal pause
  lx goal resume
  lx goal set --allowed-slots 40
  lx goal pause --reason "For the weekend"
  lx turn run-once --execute && false
  holds '.state == "paused"'
}

cancelled() {
  goal cancelled
  todos one two
  turn accepted
  ACT="work; $hangs" begin turn run-once --execute
  reached
  lx turn cancel
  wait "$running" || true
  lx goal cancel --reason "Not wanted"
}

# mid_turn MODE [FLAGS] leaves four goals, each with one todo done, and killed in another phase.
mid_turn() {
  local phase
  for phase in retry running validating check; do
    goal "mid-$phase-$1" --done-when "sh check.sh whole" "${@:2}"
    todos one
    [ $phase = check ] || todos two
    case $phase in
    retry)
      turn accepted
      lx goal set --retry-delay 10
      ACT="echo half >src/half.txt; $(fails transport_lost)" begin run
      await logged TurnFailed
      kill_it
      ;;
    running)
      turn accepted
      ACT="echo half >src/half.txt; $hangs" crash run
      ;;
    validating)
      turn accepted
      CHECK=$hangs crash run
      ;;
    check)
      CHECK="if [ \"\$1\" = whole ] && [ -e src/one.txt ]; then $hangs; fi" crash run
      logged CheckStarted
      ;;
    esac
    holds '.running | length == 1'
  done
}

# said COMMAND prints loopx's JSON, which may be a refusal.
said() { lx "$@" --format json || true; }

describe() {
  id=$1
  cd "$root/projects/$id"
  lx audit export --with-trees --output "$root/data/exports/$id.tar"
  gzip -9 --no-name "$root/data/exports/$id.tar"
  # A pull writes a branch, so the project is put back as it was.
  cp -a .git "$root/git-before"
  {
    said status
    said todo list
    said turn list
    said gate list
    said evidence
    said audit verify
    said goal diff
    said goal pull
    git rev-parse --verify --quiet "loopx/$id^{tree}" | jq -Rs 'rtrimstr("\n")' || true
  } | jq -cs '{
    events: .[5].version, last_hash: .[5].head, status: .[0], todo_list: .[1], turn_list: .[2], gate_list: .[3],
    evidence: .[4], verify: .[5], diff: .[6], pull: .[7], pulled_tree: .[8]
  }' >"$root/data/expected/$id.json"
  rm -rf .git
  mv "$root/git-before" .git
}

pack() { tar --create --sort=name --owner=0 --group=0 --numeric-owner "${@:2}" | gzip -9 --no-name >"data/$1"; }

loopx goal list # starts the bus on the true clock
finished_four
goal_file
replanned
refused_left
edited_between
shelved
violation_open
violation_accepted
ignored_files
undone
gates_answered
gates_open
long_outage outage-open
purged
imported
synced
sync_conflict
parallel_stale
fleet_started
paused
cancelled
mid_turn in-place
mid_turn isolated --isolated

for folder in "$root"/projects/*; do
  describe "$(basename "$folder")"
done
loopx serve --stop

cd "$root"
# The caches are rebuilt from the bus. The subscriber's port and password are made anew when they are missing.
pack home.tar.gz --exclude home/cache --exclude home/trees --exclude home/bus/subscriber.json home
pack projects.tar.gz projects
cd data
sha256sum exports/* expected/* ./*.tar.gz | sed 's| \./| |' >SHA256SUMS
chmod -R u=rwX,go=rX .
mkdir -p "$(dirname "$out")"
cp -r . "$out"
