# Goes to $CI_TMP, and writes there the pages that .ci/report.cjs reads. `root` is then the checkout.
need_program python3
root=$PWD
cd "$CI_TMP"
# This must stay text in a source file, a question, a packet and an answer.
markup='</script><img src=leak.png onerror=window.ran=1><script>window.ran=1</script> {{ 7*7 }}'
export MARKUP=$markup
experiment() { "$CTXLAB" experiment --out "$@" >log 2>&1 || { cat log; return 1; }; }
cp "$root"/.ci/report/{agent,judge}.sh .

mkdir code
for n in $(seq 10 49); do
  printf '# %s\ndef handler_%s():\n    return "widget%s"\n' "$markup" "$n" "$n" >"code/part$n.py"
  printf "[[task]]\nid = 't%s'\nclass = 'c%s'\ntier = 'tier%s'\nquestion = 'Where is widget%s made? %s'\ngold_files = ['part%s.py']\n" \
    "$n" "$((n % 2))" "$((n / 20))" "$n" "$markup" "$n"
done >tasks.toml
cat >ctxlab.toml <<SPEC
replicates = 2
corpus.repos = [{ path = 'code' }]
tasks.file = 'tasks.toml'
model.same_answer_limit = 0
arm = [{ name = 'listing' }, { name = 'map' }, { name = 'template', text = '$markup' }]
SPEC
experiment baseline

head -n $((8 * 6)) tasks.toml >few.toml
printf '%s\n' '## Layout' 'LOOK in the part of that number.' '## Rumours' 'Trust HEARSAY.' '## Style' 'Be brief.' >ALL.md
head -n 2 ALL.md >NOTES.md

# `write_spec NAME TASKS AGENT ARMS`
write_spec() {
  cat >"$1.toml" <<SPEC
title = 'Do the notes help?'
corpus.repos = [{ path = 'code' }]
tasks.file = '$2'
packet.unit = 'chars'
model = { name = 'command:sh $3', same_answer_limit = 0, prices = { input = 3, output = 15 } }
arm = [$4]
SPEC
}
two_arms="{ name = 'none' }, { name = 'notes', file = 'NOTES.md' }"

printf '%s\n' "part10.py $markup" >answer.txt
write_spec markup few.toml "-c \"cat $PWD/answer.txt\"" "$two_arms"
experiment markup markup.toml

write_spec judged few.toml agent.sh "$two_arms"
experiment judged judged.toml
cp -r judged amended
"$CTXLAB" grade judged --judge 'command:sh judge.sh' --name kind >/dev/null 2>&1
echo 'rule.bar = 0.05' | cat judged.toml - >amended.toml
experiment amended amended.toml --amend 'the budget shrank'

write_spec failed few.toml 'agent.sh unsteady' "$two_arms"
experiment failed failed.toml

write_spec sections few.toml agent.sh "{ name = 'notes', file = 'ALL.md', sections = true }"
echo 'replicates = 4' >>sections.toml
experiment sections sections.toml

cat >code/test_parts.py <<'PYTHON'
import pathlib, unittest

class Parts(unittest.TestCase):
    pass

for n in range(10, 18):
    setattr(Parts, f"test_{n}", lambda self, n=n: self.assertIn("gadget", pathlib.Path(f"part{n}.py").read_text()))
PYTHON
for n in 12 13 14 17; do
  printf "[[task]]\nid = 'r%s'\nquestion = 'Make widget%s a gadget.'\ngold_files = ['part%s.py']\n" "$n" "$n" "$n"
  printf "test = ['python3', '-m', 'unittest', '-v', 'test_parts.Parts.test_%s']\nsetup = []\n" "$n"
  printf "fail_to_pass = ['test_parts.Parts.test_%s']\n" "$n"
done >repairs.toml
write_spec repair repairs.toml 'agent.sh fix' "$two_arms"
experiment repair repair.toml

"$CTXLAB" gate "$root/examples/scores/scores.csv" --defaults listing,template \
  --bar 0.15 --band 0.10,0.20 --band-against template --html gate.html --json >gate.json

# Of 30 replicates, one is lost.
long=notes_with_the_layout_and_the_commands
for arm in nothing_added_to_the_agent_at_all $long ${long}_trimmed; do
  for n in $(seq 30); do printf '%s\n' "easy,$arm,$n,1,900" "flaky,$arm,$n,1,900"; done
done | sed "1i task,arm,replicate,score,tokens
s/^flaky,$long,26,1/flaky,$long,26,0/" >replicates.csv
"$CTXLAB" compare replicates.csv --baseline nothing_added_to_the_agent_at_all --html replicates.html >/dev/null

awk 'BEGIN { print "task,arm,score"; for (n = 0; n < 5000; n++) printf "t%d,a,%d\nt%d,b,%d\n", n, (n % 2), n, (n % 5 > 0) }' >large.csv
"$CTXLAB" compare large.csv --baseline a --html large.html >/dev/null
