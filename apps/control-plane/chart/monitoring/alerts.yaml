groups:
  - name: terrapulse
    rules:
      - alert: TerrapulseDown
        expr: absent(terrapulse_leader == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No control plane is leading, or none is being scraped. Run `terrapulse doctor`.
          runbook_url: docs/failures.md#connectionrefused
      - alert: TerrapulseStateInDoubt
        expr: sum by (reason) (increase(terrapulse_runs_total{reason=~"ApplyOutcomeUnknown|StateConflict"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: An apply ended with {{ $labels.reason }}. Run `terrapulse get stacks -A` to find the Stack, then `terrapulse why` for the steps that repair its state.
          runbook_url: docs/failures.md#{{ $labels.reason | toLower }}
      - alert: TerrapulseStackFailing
        expr: sum by (reason) (terrapulse_stacks{ready="False", reason!~"AwaitingApproval|AwaitingWindow|DependencyNotReady|Suspended"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Stacks are failing with {{ $labels.reason }}. Run `terrapulse get stacks -A`, then `terrapulse why`.
          runbook_url: docs/failures.md#{{ $labels.reason | toLower }}
      - alert: TerrapulseDriftUnchecked
        expr: max(terrapulse_stacks_drift_unknown) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Drift checks keep failing for Stacks that are Ready. Run `terrapulse get stacks -A`, then `terrapulse why`.
          runbook_url: docs/failures.md#drift
      - alert: TerrapulseDriftChecksPaused
        expr: max(terrapulse_stacks_drift_paused) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Stacks that are Ready make no drift checks, because a dependency needs a person. `terrapulse get stacks -A` names it.
          runbook_url: docs/failures.md#drift
      - alert: TerrapulseHandshakesFailing
        expr: sum(increase(terrapulse_handshakes_total{result=~"auth_.*|protocol_mismatch|timeout"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Agents keep being turned away. Read the control plane's log for the cause, and run `terrapulse doctor`.
          runbook_url: docs/failures.md#authrejected
      - alert: TerrapulseAgentSilent
        expr: max(terrapulse_heartbeat_age_seconds) > 120
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: An agent with a job has been silent for minutes. If it is applying, it holds the state's lock. Find its Run with `terrapulse get runs -A`, and check the pod and its node.
          runbook_url: docs/failures.md#heartbeatlost
      - alert: TerrapulseQueueNotDraining
        expr: max(terrapulse_queue_depth) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Runs have been waiting for a runner for half an hour. Raise `maxRunners`, or find what holds them with `terrapulse get runs -A`.
          runbook_url: docs/failures.md#while-all-is-well
      - alert: TerrapulsePoolFailing
        expr: sum(terrapulse_pools{ready="False"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A RunnerPool cannot start runners. `terrapulse get pools -A` says which, and why.
          runbook_url: docs/failures.md#failures
      - alert: TerrapulseStoreErrors
        expr: sum(increase(terrapulse_store_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The control plane keeps failing to read or write objects. Check the API server's health, and run `terrapulse doctor` to check the control plane's permissions.
          runbook_url: docs/failures.md#storefailed
      - alert: TerrapulseStorageNearlyFull
        expr: sum(terrapulse_storage_bytes) / max(terrapulse_storage_limit_bytes) > 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Terrapulse is near its budget for etcd, even with history cut back. Large sources and plans will have to wait. Raise `limits.storageBytes` if etcd has room, or set `storage.s3`.
          runbook_url: docs/failures.md#storagefull
      - alert: TerrapulseBucketErrors
        expr: sum(increase(terrapulse_bucket_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The control plane keeps failing to read or write its bucket, which delays Runs. Read its log for the cause, and check `storage.s3` and the bucket's credentials.
          runbook_url: docs/failures.md#storageunavailable
      - alert: TerrapulsePlansHeld
        expr: sum(terrapulse_plans_waiting{cause=~"hold|policy|review"}) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: Plans are held for a person, whatever their approval mode. Read them with `terrapulse review -A`, then approve or cancel them.
          runbook_url: docs/failures.md#while-all-is-well
      - alert: TerrapulseRolloutStopped
        expr: sum(terrapulse_plans_waiting{cause="wave_stopped"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A group of plans is applied only in part, because one of them was not applied. Find the cause with `terrapulse why`, then approve the rest again from `terrapulse review -A`.
          runbook_url: docs/failures.md#while-all-is-well
      - alert: TerrapulseStackSetFailing
        expr: sum(terrapulse_stack_sets{ready="False"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A StackSet cannot scan its source, or has folders that need a person. Run `terrapulse get stacksets -A`, then `terrapulse why`.
          runbook_url: docs/failures.md#failures
      - alert: TerrapulseForgeFailing
        expr: sum(terrapulse_stacks_previews_failing) + sum(terrapulse_pull_requests_forge_failing) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Pull requests get no previews, comments or checks. Check the forge's health and the token in `spec.previews.secretRef`. `terrapulse why` on a Stack, or `terrapulse get prs -A`, gives the cause.
          runbook_url: docs/failures.md#forgerefused
      - alert: TerrapulseMirrorOriginFailing
        expr: sum by (subject) (increase(terrapulse_mirror_origin_downloads_total{result="unavailable"}[15m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The mirror keeps failing to reach a registry or publisher, so it serves only the {{ $labels.subject }} versions that it has. Read the mirror's log, and check its proxy and `mirror.origins`.
          runbook_url: docs/failures.md#initfailed
      - alert: TerrapulseDownloadUnverified
        expr: sum by (subject) (increase(terrapulse_mirror_origin_downloads_total{result="unverified"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: The mirror refused a download that was cut short, or had a wrong signature or checksum. Read the mirror's log to see which {{ $labels.subject }} it was. If it happens again, do not trust that origin.
          runbook_url: docs/failures.md#verificationfailed
      - alert: TerrapulseNotificationsDropped
        expr: sum by (format) (increase(terrapulse_notifications_total{result="dropped"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A Notifier has given up on {{ $labels.format }} messages, so a team may have missed a failure or a waiting plan. Run `terrapulse get notifiers -A`, then `terrapulse why notifier/NAME`.
          runbook_url: docs/failures.md#receiverrefused
      - alert: TerrapulsePolicyBroken
        expr: sum(terrapulse_policies{ready="False"}) + sum(terrapulse_plans_waiting{cause="policy_failed"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A Policy is broken, so no plan that it covers is applied. Run `terrapulse get policies -A` and `terrapulse why policy/NAME`. If all are Ready, run `terrapulse why` on a Stack that shows PolicyFailed.
          runbook_url: docs/failures.md#policyfailed
      - alert: TerrapulseNotifierFailing
        expr: sum(terrapulse_notifiers{ready="False"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A Notifier cannot deliver its messages. Run `terrapulse get notifiers -A`, then `terrapulse why notifier/NAME`.
          runbook_url: docs/failures.md#receiverunreachable
