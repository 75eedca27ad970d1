# A peer whose answer is its input. It uses only the first release's protocol.
# With HANGS set it hangs in its call, and it cannot see the folders that match HIDDEN.
trap '' HUP INT TERM
echo $$ >peer.pid
reply() { echo "{\"type\": $1}" >&0; }
reply '"hello", "protocol": 1, "contenders": [{"op": "echoed", "name": "shell", "device": "cpu"}]'
while read -r request; do
    folder=${request#*'"folder":"'}
    folder=${folder%%'"'*}
    case $request in
    *'"load"'*)
        case $folder in
        $HIDDEN) reply "\"failed\", \"reason\": \"no file $folder/case.json\"" ;;
        *) echo "$folder" >folder.txt && cp "$folder/x.npy" held.npy && reply '"done"' ;;
        esac
        ;;
    *'"answer"'*)
        [ -z "$HANGS" ] || { echo hanging && sleep 600; }
        cp held.npy "$folder/y.npy" && reply '"answer", "files": ["y.npy"]'
        ;;
    *'"sample"'*) reply '"time", "ns": 1000000' ;;
    *'"close"'*) reply '"done"' ;;
    *) reply '"failed", "reason": "unknown request"' ;;
    esac
done
# It does not even exit when its socket closes.
sleep 600
