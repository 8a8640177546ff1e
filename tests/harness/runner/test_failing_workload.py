"""A step that fails while a workload is going down does not hide the workload's failure."""


def test_a_workload_whose_first_host_has_failed_is_reported_with_the_step_that_followed_it(site):
    site.write('[ "$TPU_WORKER_ID" = 0 ] || exec sleep 60\necho "Error: no data"\nexit 1\n', "job.sh")
    at = "--project <PROJECT_ID> --zone <ZONE> --cluster <GKE_CLUSTER> --tpu-type <TPU_TYPE>"
    ended = "kubectl logs $(kubectl get pods -o name | sort | head -n 1) | grep EXIT_CODE"
    site.step(
        f"xpk workload create {at} --workload j --base-docker-image python:3.12 --command 'sh job.sh'",
        then=f"```bash {{.test}}\nuntil {ended}; do sleep 0.05; done\nsleep 0.1\nfalse\n```",
    )
    outcome = site.run("page.md", cluster="emulated")
    assert outcome.report["pages"][0]["steps"][0]["failure"]["cause"] == "workload", outcome.said
