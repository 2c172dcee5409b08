# Usage: complete.zsh FOLDER LINE...
# Types each line and a tab into a Zsh that has the folder's completions, and prints what the line becomes.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'show() { print -r "<$BUFFER>"; BUFFER= }; zle -N show; bindkey "^G" show; print READY$((1 + 1))'
zpty -r shell seen '*READY2*'
for line in ${@:2}; do
    zpty -w -n shell "$line"$'\t\a'
    zpty -r shell seen '*<clreplay*>*'
    print -r -- "${seen##*<}"
done
zpty -d shell
