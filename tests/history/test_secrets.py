import html
import json
from base64 import b64encode
from urllib.parse import quote

import pytest

from cgtui.history.masking.masker import Masker
from cgtui.history.masking.patterns import secrets_in

# Built from parts, so that no scanner takes this file for a leak.
KEY = "sk-" + "ant-api03-" + "Zq7x" * 10
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"
AWKWARD = 'made "up" \\ é&/<pass>!'


def hidden(text):
    return Masker(secrets_in(text)).mask(text)


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key ", KEY, " set"),
        ("remote: ", "ghp_" + "a1B2" * 9, ""),
        ("id=", "AKIA" + "ABCD2345" * 2, ","),
        ("curl -H 'Authorization: Bearer ", "abcdef.ghijkl-mnopqr", "'"),
        ("Authorization: Basic ", "dXNlcjpwYXNzd29yZA==", ""),
        ("postgres://app:", "p@ss", "@db.internal/shop"),
        ("3\tDB_PASSWORD=", "hunter", "\n4\tPORT=80"),
        ("export STRIPE_KEY=", "abcd1234", ""),
        ('{"stdout": "{\\"client_secret\\": \\"', "open sesame", '\\"}"}'),
        ("password: ", "hunter2", ""),
        ("curl -s -u admin:", "letmein", " https://example.com"),
        ("mysql --password ", "letmein", " shop"),
        ("curl -H 'Cookie: session=", "abc123def456; theme=dark", "'"),
        ("https://hooks.slack" + ".com/services/", "T0000/B0000/" + "x" * 24, ""),
        ("  api_key: ", "f00dfeed1234", "\n"),
        (f"1\t{PEM}\n2\t", "MIIEowIBAAKCAQEA" * 4, "\n3\t-----END RSA"),
        (f'"{PEM}\\n', "MIIEowIBAAKCAQEA" * 4, '\\n"'),
        ('DB_PASS="', "made up words", '"'),
        ("DB_PASS='", 'made"up', "'"),
        ('db_password     = "', "madeup", '"'),
        ('password: str = "', "madeup", '"'),
        ("os.environ['SMTP_PWD'] = '", "madeup", "'"),
        ("define('DB_PASSWORD', '", "madeup", "');"),
        ('{"password": "', r"made\"up\\here", '", "port": 80}'),
        ("production:\n  secret_key_base: ", "0f" * 32, "\n"),
        ("  7\t  password: ", "madeup", "\n  8\t  port: 80"),
        ("password: >-\n  ", "made-up-words", "\n"),
        ("spring.datasource.password=", "made.up!1", "\n"),
        ("Server=db;Pwd=", "madeup", ";Timeout=5"),
        ("GET /items?access_token=", "madeup", "&page=2"),
        ("  POSTGRES_PASSWORD: ", "Made_Up", "\n"),
        ('{"Authorization": "Token ', "madeup1", '"}'),
        ("docker login -u dev -p ", "madeup", " registry"),
        ("requirepass ", "madeup", "\n"),
        ('source.setPassword("', "madeup", '");'),
        ('get(url, auth=("dev", "', "madeup", '"))'),
        ("ENV API_TOKEN ", "madeup", "\n"),
        ("- name: DB_PASSWORD\n  value: ", "madeup", "\n- name: HOST\n  value: database"),
        ('4\t- name: DB_PASSWORD\n     5\t  value: "', "made up", '"'),
        ('[{"name":"API_KEY","value":"', "madeup", '"},{"name":"HOST","value":"database"}]'),
        ('{"value": "', "madeup", '", "name": "API_KEY"}'),
        ('<add key="SmtpPassword" value="', "madeup", '"/>'),
        ("<server><password>", "made&amp;up", "</password></server>"),
        ("<db:Password>\n  <![CDATA[", "madeup", "]]>\n</db:Password>"),
        ("machine example.com login dev password ", "madeup", "\n"),
        ("1\tmachine example.com\n2\t  login dev\n3\t  password ", "madeup", ""),
        ("mysql -u root -p", "madeup", " shop"),
        ("CREATE USER app WITH PASSWORD '", "madeup", "';"),
        ("The password is ", "made-up-words", "."),
    ],
)
def test_a_likely_secret_is_masked_and_nothing_around_it(before, secret, after):
    assert hidden(before + secret + after) == f"{before}MASKED_1{after}"
    assert hidden(json.dumps(before + secret + after)) == json.dumps(f"{before}MASKED_1{after}")


@pytest.mark.parametrize(
    "text",
    [
        "token = response.json()",
        "max_tokens: 128000000",
        "API_KEY=${API_KEY}",
        "privateKey: Uint8Array",
        "the task-runner-for-nightly-builds job",
        "http://localhost:8080/users/@me",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "--- PASS: TestLogin (0.01s)",
        "PWD=/home/dev/shop",
        "    password: string\n    secret: SecretStr",
        "connect(password=db_password, token=self.token)",
        'if password == "" or token == "identifier":',
        '{"token": "identifier", "password": "Enter your password"}',
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
        "password_file: /run/secrets/db",
        "Use the login and password fields",
        "PASSWORD=MASKED_7",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert hidden(text) == text


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        lambda text: json.dumps(json.dumps(text, ensure_ascii=False)),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: quote(text, safe=""),
        html.escape,
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    masker = Masker(secrets_in(json.dumps({"password": AWKWARD})))
    assert (masker.mask(spell(AWKWARD)), masker.count) == (spell("MASKED_1"), 1)


def test_a_secret_is_masked_in_base64():
    assert Masker([AWKWARD]).mask(b64encode(AWKWARD.encode()).decode()) == "MASKED_1"


def test_a_piece_of_a_secret_is_masked_where_a_text_was_cut():
    assert Masker([KEY]).mask(f"use {KEY[:30]}…\n{KEY[-20:]} and {KEY[:25]}") == (
        "use MASKED_1…\nMASKED_1 and MASKED_1"
    )


def test_a_plain_word_is_masked_only_as_a_whole_word():
    assert Masker(["horse"]).mask(r"horse,seahorse,horses,\nhorse") == r"MASKED_1,seahorse,horses,\nMASKED_1"


def test_secrets_that_overlap_leave_nothing_of_either():
    masker = Masker(["made-up-one", "made-up-one-more", "one-more-made-up"])
    assert masker.mask("(made-up-one) (made-up-one-more-made-up)") == "(MASKED_1) (MASKED_2MASKED_3)"


def test_a_mask_is_not_masked_again():
    assert Masker(["made-up-one", "SKED_1"]).mask("(made-up-one)") == "(MASKED_1)"


def test_every_line_of_a_private_key_is_masked():
    text = f"{PEM}\n{'MadeUp01' * 8}\n{'MadeUp02' * 8}\nShortEnd3A==\n-----END RSA"
    assert hidden(text) == f"{PEM}\nMASKED_1\nMASKED_2\nMASKED_3\n-----END RSA"


def test_each_of_many_tokens_has_its_own_mask():
    def pages(token):
        return "\n".join(json.dumps({"nextPageToken": token(page)}) for page in range(1, 1241))

    assert hidden(pages(lambda page: f"made-up-page-{page}")) == pages(lambda page: f"MASKED_{page}")
