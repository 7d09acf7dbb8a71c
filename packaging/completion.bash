# Bash completion for aqlsim. It reads the command's own help, so it cannot fall behind.

_aqlsim() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} help value words
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    words=$("$program" --help | awk 'listed && /^  [a-z]/ { print $1 } /^Commands:/ { listed = 1 }')
  else
    # What follows -- is another program's.
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    help=$("$program" "$command" --help 2>/dev/null)
    value=$(awk -v flag="$previous" '/^  -/ && $0 ~ /^  [^ ]+ [^ ]/ && index("," $1 ",", "," flag ",") { print $2 }' <<<"$help")
    if [[ $value == *"|"* ]]; then
      words=${value//|/ }
    elif [[ -n $value ]]; then
      return 0
    elif [[ $word == -* ]]; then
      words=$(awk '/^  -/ { gsub(",", " ", $1); print $1 }' <<<"$help")
    elif [[ $help == *"  SCENARIO"* ]]; then
      words=$("$program" check --list | awk '{ print $1 }')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _aqlsim aqlsim
