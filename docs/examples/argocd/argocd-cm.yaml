# Merge this into Argo CD's own ConfigMap: kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
data:
  resource.customizations.health.terrapulse.dev_Stack: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Terrapulse has not seen this spec yet." }
    end
    if obj.spec.suspend or ready.reason == "AwaitingApproval" or ready.reason == "AwaitingWindow" then
      return { status = "Suspended", message = ready.message }
    end
    if ready.status == "True" then
      local drifted = conditions.Drifted
      return { status = "Healthy", message = (drifted and drifted.status == "True") and drifted.message or ready.message }
    end
    if status.failure ~= nil and status.waitingFor == nil then
      return { status = "Degraded", message = ready.reason .. ": " .. ready.message }
    end
    return { status = "Progressing", message = ready.message }
