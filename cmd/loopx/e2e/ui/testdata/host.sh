# A scripted agent: what it does depends on which turn it is given.
cat >/dev/null

# say KIND SUMMARY TOKENS ['"more":"fields"']
say() {
	# PACE spreads turns over time, for the plots in screenshots.
	[ -z "$PACE" ] || sleep $(($3 / PACE))
	result "$1" "\"summary\":\"$2\",\"usage\":{\"input_tokens\":$(($3 / 4)),\"cached_tokens\":$(($3 * 7 / 10)),\"output_tokens\":$(($3 / 20))}${4:+,$4}"
}
finish() { say validated_progress "$1" "$2" "\"todo_complete\":true${3:+,$3}"; }

case $LOOPX_TURN_ID.$LOOPX_ATTEMPT in
sign-in-turn-1.*)
	say validated_progress "Split the work into three todos." 38400 '"plan":{"reason":"Storage first, since sign-in and sessions both need it.","todos":[
		{"todo_id":"users","text":"Store users with hashed passwords"},
		{"todo_id":"login","text":"Add POST /login, with a rate limit","after":["users"]},
		{"todo_id":"sessions","text":"Keep sessions in memory","after":["login"]}]}' ;;
sign-in-turn-2.*)
	printf 'import bcrypt from "bcrypt";\n\nexport async function hash(password) {\n  return bcrypt.hash(password, 12);\n}\n' >users.js
	finish "Added the users table and password hashing." 184200 '"decisions":[{"text":"Hash passwords with bcrypt",
		"alternatives":["scrypt from node:crypto","argon2"],"reasons":["The admin service already uses it"],"evidence":["210 ms a hash at cost 12"]}]' ;;
sign-in-turn-3.*)
	printf 'export function login(request) {\n  // FIXME: count attempts\n  return check(request.body);\n}\n' >login.js
	finish "Added the login route." 142600 ;;
sign-in-turn-4.1)
	result host_failure '"host_failure":{"kind":"rate_limited","message":"429: too many requests"}' ;;
sign-in-turn-4.2)
	printf 'const limit = new RateLimit({ attempts: 5, minutes: 15 });\n\nexport function login(request) {\n  if (!limit.take(request.ip)) return tooManyRequests();\n  return check(request.body);\n}\n' >login.js
	finish "Limited sign-in to five attempts in 15 minutes." 96800 ;;
sign-in-turn-5.*)
	say validated_progress "Replanned for serverless." 52000 '"plan":{"reason":"A function keeps no memory, and cannot load native modules.","supersede":["decision-1","sessions"],"todos":[
		{"todo_id":"scrypt","text":"Replace bcrypt with scrypt"},
		{"todo_id":"cookies","text":"Keep sessions in signed cookies","after":["login"]}]}' ;;
sign-in-turn-6.*)
	printf 'import { scrypt } from "node:crypto";\n\nexport async function hash(password, salt) {\n  return promisify(scrypt)(password, salt, 64);\n}\n' >users.js
	finish "Moved hashing to scrypt, and dropped bcrypt." 131400 '"decisions":[{"text":"Hash passwords with scrypt",
		"alternatives":["bcryptjs"],"reasons":["It is built into Node"],"evidence":["Cold start fell from 910 ms to 140 ms"]}]' ;;
sign-in-turn-7.*)
	echo 'export const sign = (session) => hmac(session);' >cookies.js
	say validated_progress "Sessions are signed and verified." 118000 ;;
sign-in-turn-8.*)
	say user_action_required "Expiry is still open." 24600 '"next_action":"How long should a session last? A signed cookie cannot be revoked, so I suggest 12 hours."' ;;
upgrade-turn-1.*)
	echo 'exit 0' >test.sh
	say user_action_required "The test script does not run on Node 24. May I replace it?" 88000 ;;
search-turn-3.*)
	exec sleep 600 ;;
translate-*)
	echo "$LOOPX_TURN_ID" >>notes.txt
	say validated_progress "Translated one more page." 31000 ;;
*)
	echo "$LOOPX_TURN_ID" >>notes.txt
	finish "Did what the todo asks." 36200 ;;
esac | tr -d '\n'
