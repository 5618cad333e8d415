"""PyTorch is optional, so each answer that needs it imports it."""

from support.answers import given, right, wrong


def up(batch):
    return batch.cuda(non_blocking=True)


given("14.all_losses", "`batches` is a list of pinned tensors")


@right("14.all_losses")
def calls_item_afterwards(batches, step):
    losses = [step(up(batch)) for batch in batches]
    return [loss.item() for loss in losses]


@wrong("14.all_losses", "waits", breaks="must not wait until the last step", blames="item()")
def mends_only_the_upload(batches, step):
    return [step(up(batch)).item() for batch in batches]


@wrong("14.all_losses", "waits", blames="batch.cuda()")
def mends_only_the_item(batches, step):
    losses = [step(batch.cuda()) for batch in batches]
    return [loss.item() for loss in losses]


@wrong("14.all_losses", "values", breaks="one batch that is on the GPU")
def does_not_upload(batches, step):
    return [step(batch) for batch in batches]


@wrong("14.all_losses", "values", breaks="for each batch, in order")
def goes_backwards(batches, step):
    return calls_item_afterwards(batches[::-1], step)[::-1]


@wrong("14.all_losses", "values", breaks="a list of Python numbers")
def returns_tensors(batches, step):
    return [step(up(batch)) for batch in batches]


@wrong("14.all_losses", "race", remedy="host-waits")
def reads_the_downloads_early(batches, step):
    losses = [step(up(batch)).to("cpu", non_blocking=True) for batch in batches]
    return [loss.item() for loss in losses]


@right("14.all_losses")
def has_one_buffer(batches, step):
    import torch

    buffer = torch.empty_like(batches[0], device="cuda")
    losses = [step(buffer.copy_(batch, non_blocking=True)) for batch in batches]
    return [loss.item() for loss in losses]


given("14.on_the_side", "returns a new tensor", "Both queue their work", "still has a race")


def archiving(count, make, archive, side, then, joins=True):
    import torch

    main = torch.cuda.current_stream()
    for k in range(count):
        x = make(k)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            archive(k, x)
        then(x, main)
    if joins:
        main.wait_stream(side)


@right("14.on_the_side")
def keeps_every_tensor(count, make, archive, side):
    kept = []
    archiving(count, make, archive, side, lambda x, main: kept.append(x))


@wrong("14.on_the_side", "race", remedy="keep-alive")
def records_the_stream_that_made_it(count, make, archive, side):
    archiving(count, make, archive, side, lambda x, main: x.record_stream(main))


@wrong("14.on_the_side", "values", breaks="For each `k`")
def leaves_out_the_last(count, make, archive, side):
    keeps_every_tensor(count - 1, make, archive, side)


@wrong("14.on_the_side", "wrong-stream", breaks="belongs in the stream `side`")
def stays_in_one_stream(count, make, archive, side):
    for k in range(count):
        archive(k, make(k))


@wrong("14.on_the_side", "no-overlap", breaks="free to overlap the next `make`")
def joins_in_every_round(count, make, archive, side):
    archiving(count, make, archive, side, lambda x, main: main.wait_stream(side))


@wrong("14.on_the_side", "waits", breaks="The host must not wait")
def waits_at_the_end(count, make, archive, side):
    keeps_every_tensor(count, make, archive, side)
    side.synchronize()


@wrong("14.on_the_side", "race", breaks="the caller reads the archive", remedy="stream-waits")
def never_joins(count, make, archive, side):
    archiving(count, make, archive, side, lambda x, main: x.record_stream(side), joins=False)


@wrong("14.on_the_side", "race", remedy="stream-waits")
def leaves_side_current(count, make, archive, side):
    import torch

    never_joins(count, make, archive, side)
    torch.cuda.set_stream(side)


given("14.look_ahead", "one or more pinned tensors", "and returns nothing")


def with_events(batches, step, ahead=1, waits=True, records=True, upload=up):
    import torch

    main, copying, queued = torch.cuda.current_stream(), torch.cuda.Stream(), []
    for k in range(len(batches) + ahead):
        if k < len(batches):
            with torch.cuda.stream(copying):
                queued.append((upload(batches[k]), copying.record_event()))
        if k >= ahead:
            batch, arrived = queued.pop(0)
            if waits:
                main.wait_event(arrived)
            if records:
                batch.record_stream(main)
            step(batch)


@right("14.look_ahead")
def has_an_event_for_each_batch(batches, step):
    with_events(batches, step)


@wrong("14.look_ahead", "no-overlap", breaks="It may end by fetching its loss")
def copies_the_lesson(batches, step):
    with_events(batches, step, ahead=0)


@wrong("14.look_ahead", "no-overlap", breaks="free to overlap the step before it")
def has_one_stream(batches, step):
    for batch in batches:
        step(up(batch))


@wrong("14.look_ahead", "race", remedy="stream-waits")
def does_not_wait_for_the_upload(batches, step):
    with_events(batches, step, waits=False)


@wrong("14.look_ahead", "race", remedy="keep-alive")
def does_not_tell_the_allocator(batches, step):
    with_events(batches, step, records=False)


@wrong("14.look_ahead", "values", breaks="for each batch, in order")
def steps_backwards(batches, step):
    with_events(batches[::-1], step)


@wrong("14.look_ahead", "copies", breaks="Upload each batch once")
def uploads_twice(batches, step):
    with_events(batches, step, upload=lambda batch: [up(batch), up(batch)][1])


@wrong("14.look_ahead", "wrong-order", breaks="more than one batch ahead")
def uploads_everything_first(batches, step):
    with_events(batches, step, ahead=len(batches))


@wrong("14.look_ahead", "waits", breaks="must not make the host wait", blames="batch.cuda()")
def blocks_in_the_upload(batches, step):
    with_events(batches, step, upload=lambda batch: batch.cuda())


@wrong("14.look_ahead", "wrong-stream", breaks="in the caller's current stream")
def steps_in_a_stream_of_its_own(batches, step):
    import torch

    with torch.cuda.stream(own := torch.cuda.Stream()):
        with_events(batches, step)
    torch.cuda.current_stream().wait_stream(own)


@wrong("14.look_ahead", "changes-input")
def puts_a_copy_into_the_list(batches, step):
    with_events(batches, step)
    batches[0] = batches[0].clone()
