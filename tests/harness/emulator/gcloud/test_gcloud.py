import pytest

CREDENTIALS = "gcloud container clusters get-credentials $GKE_CLUSTER"


def test_no_project_or_zone_is_set_until_the_page_sets_one(reader):
    assert reader.ok("gcloud config get project; gcloud config get-value compute/zone") == ""
    assert "--location" in reader.fails(CREDENTIALS)
    assert "[project]" in reader.fails(f"{CREDENTIALS} --zone $ZONE")
    reader.ok(f"gcloud config set project $PROJECT_ID; gcloud config set compute/zone $ZONE; {CREDENTIALS}")
    assert reader.ok("gcloud config list --format 'value(core.project)'") == "demo-project\n"
    assert reader.ok("CLOUDSDK_CORE_PROJECT=other gcloud config get project") == "other\n"


@pytest.mark.parametrize("flag", ["--zone", "--location", "--region", "-z"])
def test_credentials_come_by_any_name_for_the_location(reader, flag):
    assert "get-credentials" in reader.fails("kubectl get nodes")
    reader.ok(f"{CREDENTIALS} --project $PROJECT_ID {flag} $ZONE; kubectl get nodes")


@pytest.mark.parametrize(
    ("script", "status", "says"),
    [
        (f"{CREDENTIALS} --project $PROJECT_ID --zone us-east5-b", 1, "Did you mean demo-cluster in us-east5-a?"),
        (f"{CREDENTIALS} --project other --zone $ZONE", 1, "The project is demo-project"),
        (f"{CREDENTIALS} --zone $ZONE --region us-east5", 2, "not allowed with"),
        ("gcloud config set zone $ZONE", 1, "Did you mean compute/zone?"),
        ("gcloud config set project", 2, "VALUE"),
        ("gcloud sql instance list", 2, "Did you mean instances?"),
        ("gcloud storage cp --gzip-local-al a b", 2, "Did you mean --gzip-local-all?"),
        ("gcloud storage cp absent gs://$BUCKET/", 1, "matched no objects or files"),
        ("mkdir d; touch d/a; gcloud storage cp d gs://$BUCKET/", 1, "recursion is not enabled"),
        ("echo | gcloud storage cp - gs://$BUCKET/d/a; gcloud storage cp -r gs://$BUCKET/d new", 1, "mkdir"),
        ("touch a; gcloud storage cp a gs://absent/", 1, "gs://absent not found"),
        ("gcloud storage ls gs://gs://$BUCKET", 1, "hold gs:// already"),
        ("gcloud storage ls gs://$BUCKET/absent", 1, "matched no objects"),
        ("gcloud storage cat gs://$BUCKET/absent", 1, "matched no objects"),
        ("gcloud storage rm -r gs://$BUCKET/absent", 1, "matched no objects"),
        ("gcloud storage buckets create gs://$BUCKET --project $PROJECT_ID", 1, "409"),
        ("gcloud storage buckets create gs://new --project $PROJECT_ID --location $ZONE", 1, "not a zone"),
    ],
)
def test_what_gcloud_refuses_is_refused(reader, script, status, says):
    assert says in reader.fails(script, status)
    assert reader.session.unmodelled() == []


@pytest.mark.parametrize(
    "script",
    [
        *("gcloud sql instances list", "gcloud storage cp --gzip-local-all a b", "gcloud config list --account a"),
        *(
            "gcloud sql instances list --newer-than-the-list",
            "gsutil ls",
            "bq ls",
            "helm list",
            "sudo gsutil ls",
            "docker top x",
            "kubectl drain x",
            "xpk cluster create-ray $SLICE --ray-version 2.39.0",
        ),
    ],
)
def test_what_is_not_modelled_fails_and_is_recorded(reader, script):
    assert "not modelled" in reader.fails(script)
    assert len(reader.session.unmodelled()) == 1


def test_a_flag_with_no_effect_is_listed_as_not_checked(reader):
    reader.ok(f"{CREDENTIALS} --project $PROJECT_ID --zone $ZONE --dns-endpoint")
    assert "gcloud container clusters get-credentials --dns-endpoint" in reader.ledger("not checked")


def test_folders_go_to_a_bucket_and_back(reader):
    reader.write({"d/a.txt": "A", "d/sub/b c.txt": "B"})
    reader.ok("gcloud storage cp -r d gs://$BUCKET/new; gcloud storage cp -r d gs://$BUCKET/new")
    listed = reader.ok("gcloud storage ls 'gs://demo-bucket/**'").replace("gs://demo-bucket/new/", "")
    assert listed.splitlines() == ["a.txt", "d/a.txt", "d/sub/b c.txt", "sub/b c.txt"]
    reader.ok("mkdir back; gcloud storage cp -r gs://$BUCKET/new/d back; diff -r d back/d")
    assert reader.ok("gcloud storage rm -r gs://$BUCKET/new; gcloud storage ls gs://$BUCKET") == ""


def test_rsync_copies_what_differs_and_can_delete_the_rest(reader):
    reader.write({"d/same": "1", "d/changed": "2", "d/sub/gone": "3"})
    reader.ok("gcloud storage rsync -r d gs://$BUCKET/d; echo 4 > d/changed; rm -r d/sub")
    said = reader.ok("gcloud storage rsync -r d gs://$BUCKET/d --delete-unmatched-destination-objects 2>&1")
    assert [line.rpartition("/")[2] for line in said.splitlines()] == ["changed", "gone"]
    assert reader.ok("gcloud storage cat 'gs://demo-bucket/d/**'") == "4\n1"


def test_input_is_streamed_in_and_a_closed_pipe_ends_the_writer(reader):
    reader.ok(
        "seq 500000 | gcloud storage cp - gs://$BUCKET/n; gcloud storage cat gs://$BUCKET/n | cmp - <(seq 500000)"
    )
    assert reader.fails("gcloud storage cat gs://$BUCKET/n | head -1", 141) == "1\n"


def test_the_python_client_shares_the_bucket(reader):
    reader.reopen(installed=["google-cloud-storage"])
    code = "from google.cloud import storage; print(storage.Client().bucket('$BUCKET').blob('a').download_as_text())"
    assert reader.ok(f'printf kept | gcloud storage cp - gs://$BUCKET/a; python3 -c "{code}"') == "kept\n"
