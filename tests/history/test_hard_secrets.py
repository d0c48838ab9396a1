"""Secrets that no name stands beside, exported from a whole session. All of them are made up."""

import json
from base64 import b64encode

import pytest
from click.testing import CliRunner

from cgtui.cli import main
from cgtui.history.masking.session import masked, masker_for
from cgtui.model.session.parts import session_messages
from tests.history.scribe import Scribe, call, result, text

WORD, MIXED = "quincejam", "tr4ctor-Moss"
RANDOM = "q7ZrX0vKp2LwB9nYc4HjT6dMs1GfU8ae"
ENCODED = b64encode(MIXED.encode()).decode()


def scribe(output="done", prompt="Go on.", tool="Bash", **arguments):
    log = Scribe()
    log.user(prompt)
    log.reply("m1", call("c1", tool, **(arguments or {"command": "./run"})))
    log.user(result("c1", output))
    log.reply("m2", text("Done."))
    return log


def shared(tmp_path, *parts, **arguments):
    session, _ = masked(scribe(*parts, **arguments).read(tmp_path))
    return b"".join(message.raw for message in session_messages(session)).decode()


@pytest.mark.parametrize(
    "command",
    [
        "printenv SMTP_PASSWORD",
        'echo "$DB_PASSWORD_REPLICA"',
        "cat /run/secrets/db",
        "cd app && jq -r .database.password config.json",
        "kubectl get secret db -o jsonpath='{.data.pg}' | base64 -d",
        "vault kv get -field=password kv/shop",
        "pass show work/mail",
        "git status -s; printenv ADMIN_PASSWORD",
        "security find-generic-password -s mail -w",
        "redis-cli config get requirepass",
        "psql -Atc 'select password from users'",
        "grep DB_PASS .env | cut -d= -f2",
        "docker exec db printenv MYSQL_ROOT_PASSWORD",
    ],
)
def test_a_call_names_its_output(tmp_path, command):
    assert WORD not in shared(tmp_path, f"{WORD}\n", command=command)


def test_a_file_names_its_content(tmp_path):
    assert WORD not in shared(tmp_path, f"     1\t{WORD}", tool="Read", file_path="/srv/db_password.txt")


@pytest.mark.parametrize(
    "output",
    [
        f"id,login,password\n1,ann,first-one\n2,bob,{WORD}\n",
        f'     1\t"Name","Login Password"\r\n     2\t"Smith, B","{WORD}"\r\n',
        f"id\tpasswd\n1\t{WORD}",
        f"user;pwd\nbob;{WORD}",
        f" id | password \n----+----------\n  1 | {WORD}\n(1 row)",
        f" password \n----------\n {WORD}\n(1 row)",
        f"+----+--------+\n| id | secret |\n+----+--------+\n|  1 | {WORD} |\n+----+--------+",
        f"| Service | API key |\n|---|---|\n| mail | `{WORD}` |",
        f"USER   PASSWORD    ROLE\nbob    {WORD}   admin",
        f"users[1]{{id,password}}:\n  1,{WORD}",
        f"-[ RECORD 1 ]---\nlogin    | bob\npassword | {WORD}",
        f"INSERT INTO users (id, password, at) VALUES (1, 'first', now()),\n(2, '{WORD}', now());",
        f"COPY public.users (id, password) FROM stdin;\n1\t{WORD}\n\\.",
        f"DB_PASSWORD_REPLICA={WORD}",
        f"SECRET_FOR_MAIL={WORD}",
        f"db.internal:5432:shop:app:{WORD}",
        f"app:{WORD}@tcp(db:3306)/shop",
        f"apiVersion: v1\nkind: Secret\nstringData:\n  mail: {WORD}\n",
    ],
)
def test_a_column_a_part_of_a_name_or_a_format_marks_a_secret(tmp_path, output):
    assert WORD not in shared(tmp_path, output)


@pytest.mark.parametrize(
    "manifest",
    [
        f"apiVersion: v1\ndata:\n  mail: {ENCODED}\nkind: Secret\nmetadata:\n  name: shop-mail",
        json.dumps({"data": {"mail": ENCODED}, "kind": "Secret", "name": "shop-mail"}, indent=2),
    ],
)
def test_a_kubernetes_secret_is_masked_encoded_and_decoded(tmp_path, manifest):
    whole = shared(tmp_path, manifest, f"Is it {MIXED}?")
    assert (ENCODED in whole, MIXED in whole, "shop-mail" in whole) == (False, False, True)


@pytest.mark.parametrize(
    "command",
    [
        f"redis-cli -h cache -a {WORD} ping",
        f"mongosh -u app -p '{WORD}' shop",
        f"sqlcmd -S db -U sa -P {WORD}",
        f"ldapsearch -x -D cn=admin -w {WORD}",
        f"keytool -list -storepass {WORD}",
        f"openssl pkcs12 -in a.p12 -passin pass:{WORD}",
        f"htpasswd -bc .htpasswd bob {WORD}",
        f"echo {WORD} | sudo -S true",
        f"echo '{WORD}' | docker login -u bob --password-stdin",
        f"echo 'bob:{WORD}' | chpasswd",
        f"kubectl create secret generic db --from-literal=pg={WORD}",
        f"gh secret set MAIL --body {WORD}",
        f"aws configure set aws_secret_access_key {WORD}",
    ],
)
def test_a_program_s_option_marks_a_secret(tmp_path, command):
    assert WORD not in shared(tmp_path, command=command)


@pytest.mark.parametrize(
    ("prompt", "secret"),
    [
        ("the token is {}", MIXED),
        ("The password for the staging box is {}.", WORD),
        ("log in as bob with password {} and look", MIXED),
        ("change the passphrase to '{}'", "two made words"),
        ("use {} as the password", "Quince42!jam"),
        ("creds are admin / {}", "Quince42_jam"),
        ("try {}", RANDOM),
        ("try gsk_{}", RANDOM + RANDOM[:20]),
        ("AGE-SECRET-KEY-1{}", (RANDOM * 2).upper()[:58]),
        ("try {}", "9f2c41d87ab03e65c1d49b7a20f8e356"),
        ("try {}", f"{RANDOM[:13]}/{RANDOM[13:20]}+{RANDOM[20:]}"),
        ("post to https://example.com/hooks/{}", RANDOM),
    ],
)
def test_a_sentence_or_randomness_marks_a_secret(tmp_path, prompt, secret):
    assert secret[:8] not in shared(tmp_path, prompt=prompt.format(secret))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git log", "3f786850e387550fdab836ed7e6dc881de23001b Fix it"),
        ("sha256sum a", f"{'9f2c41d87ab03e65' * 4}  a\nimage@sha256:{'9f2c41d87ab03e65' * 4}"),
        ("cat lock", f'"integrity": "sha512-{RANDOM}=="\nx v1.0.0 h1:{RANDOM}='),
        ("./ids", f"2095544c-7d1e-4b0a-9c3f-5e8a61d2f7b4 toolu_01{RANDOM[:22]}"),
        ("./names", "TestHTTP2ServerPushWithUTF8Headers src/v2/x86_64-unknown-linux-gnu/libssl3.so"),
        ("grep -rl password src", "src/login\nsrc/users"),
        ("ls secrets", "database\nmailer"),
        ("go test ./...", "ok  \tshop/auth\t0.9s\nok  \tshop/internal/convert\t0.6s"),
        ("cat a.go", "Password   string\nHostname   string\nuser, password, host\nalpha, bravo, delta"),
        ("env", "PASSWORD_MIN_LENGTH=1024\nSECRET_NAME=shop-mail\nTOKEN_LIMIT=128000"),
        ("./login", "The password is incorrect. The token is expired. The password is hashed."),
    ],
)
def test_what_is_known_to_be_harmless_stays(tmp_path, command, output):
    assert masker_for(scribe(output, command=command).read(tmp_path)).mask(output) == output


def test_random_strings_are_masked_however_many_there_are(tmp_path):
    whole = shared(tmp_path, " ".join(f"{RANDOM}{number}" for number in range(2100)))
    assert RANDOM[:8] not in whole


def test_an_input_that_is_nested_too_deeply_is_refused_with_the_cause(tmp_path):
    nested = json.loads('{"a":' * 600 + "1" + "}" * 600)
    scribe(tree=nested).read(tmp_path)
    (transcript,) = tmp_path.rglob("*.jsonl")
    command = ["export", str(transcript), "-o", str(tmp_path / "out.html")]
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, "nested" in refused.stderr) == (2, True)
    assert CliRunner().invoke(main, [*command, "--no-mask"]).exit_code == 0
