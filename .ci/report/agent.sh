# Stands in for Claude Code, and prints what it prints. It finds the file of task N, or with `fix`
# repairs it through the shell, as often as its notes let it. With `unsteady`, some runs fail.
prompt=$(cat)
n=$(printf '%s\n' "$prompt" | sed -n 's/.*widget\([0-9][0-9]\).*/\1/p' | tail -n 1)
reach=12 tokens=$((9000 + n * 100))
case $prompt in *LOOK*) reach=16 tokens=$((tokens / 2)) ;; esac
case $prompt in *HEARSAY*) tokens=$((tokens * 2)) ;; esac
case "$1 $n $reach" in
  'unsteady 11 16') echo 'API Error: 529 overloaded' >&2 && exit 1 ;;
  'unsteady 13 16') echo '{"type":"result","subtype":"error_max_turns","is_error":true}' && exit ;;
esac

call() {
  printf '{"type":"assistant","message":{"id":"%s","content":[{"type":"tool_use","id":"%s","name":"%s","input":%s}]}}\n' \
    "$1" "$1" "$1" "$2"
}
call Read "{\"file_path\":\"part$n.py\"}"
answer="Not widget$n." edit="s/handler_/handle_/"
if [ "$n" -le $reach ]; then
  answer="part$n.py" edit="s/widget/gadget/"
fi
if [ "$1" = fix ]; then
  sed -i "$edit" "part$n.py"
  call Bash "{\"command\":\"sed -i $edit part$n.py\"}"
fi
printf '{"type":"result","subtype":"success","result":"%s","usage":{"input_tokens":%s,"output_tokens":100}}\n' \
  "$answer" $tokens
