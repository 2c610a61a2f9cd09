from osdc_generators import Context, Step, patch_release


def steps(ctx: Context) -> list[Step]:
    return patch_release(ctx.inherited(), "karpenter", {"settings": {"batchMaxDuration": "5s"}})
